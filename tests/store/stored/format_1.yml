# With format_1.sql, what a user of format 1 has. Later releases must open both, so never edit them.
table: scored
label: y
score: s
threshold: 0.5
bins: 2
attributes:
  band: {column: age, edges: [40]}
by: [band]
time: t
period: month
checks:
  - metric: fpr
    window: 2
