query: SELECT * FROM {{ source('ml', 'scored') }}
where: s >= 0
label: y
score: s
threshold: 0.5
by: [g]
time: t
period: day
