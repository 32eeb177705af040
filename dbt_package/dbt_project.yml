name: fairsql
config-version: 2
macro-paths: [macros]
