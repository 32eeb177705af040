/* fairsql 0.2.0: counts and rates */
WITH counts AS ( /* A row with an outcome that is neither 1 nor 0 is counted below, in n_neither. */
  SELECT "loans"."sex" AS by_sex, COUNT(*) AS n,
    SUM(CASE WHEN "loans"."defaulted" = '1' AND "loans"."declined" = '1' THEN 1 ELSE 0 END) AS tp,
    SUM(CASE WHEN "loans"."defaulted" = '0' AND "loans"."declined" = '1' THEN 1 ELSE 0 END) AS fp,
    SUM(CASE WHEN "loans"."defaulted" = '0' AND "loans"."declined" = '0' THEN 1 ELSE 0 END) AS tn,
    SUM(CASE WHEN "loans"."defaulted" = '1' AND "loans"."declined" = '0' THEN 1 ELSE 0 END) AS fn,
    SUM(CASE WHEN "loans"."declined" = '1' THEN 1 ELSE 0 END) AS n_selected,
    SUM(CASE WHEN "loans"."declined" = '1' OR "loans"."declined" = '0' THEN 1 ELSE 0 END)
      AS n_with_prediction FROM "loans" GROUP BY "loans"."sex"
)
SELECT by_sex AS "sex", n, tp, fp, tn, fn, n - (tp + fp + tn + fn) AS n_neither,
  CAST(n_selected AS DOUBLE PRECISION) / NULLIF(n_with_prediction, 0) AS selection_rate,
  CAST(fp AS DOUBLE PRECISION) / NULLIF(fp + tn, 0) AS fpr
FROM counts ORDER BY by_sex
