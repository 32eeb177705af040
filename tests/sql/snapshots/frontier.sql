/* fairsql 0.2.0: frontier. On a large table, SET jit = off first */
WITH source_rows AS (
  /* The columns in use. Nothing else reads the source. */
  SELECT "loans"."sex" AS by_sex, "loans"."defaulted" AS label,
    CAST("loans"."risk" AS DOUBLE PRECISION) AS score
  FROM "loans"
  OFFSET CAST('0' AS BIGINT)
), row_cells AS (
  /* The cell that each row falls in. A score of NaN or infinity has none. */
  SELECT by_sex, label,
    CASE WHEN score BETWEEN -1e50 AND 1e50
           THEN CASE WHEN score < 0.3e0 THEN 0 WHEN score < 0.5e0 THEN 1 ELSE 2 END END
      AS score_cell
  FROM source_rows
  OFFSET CAST('0' AS BIGINT)
), scanned AS MATERIALIZED (
  /* The one scan: the rows, counted by their raw values. */
  SELECT by_sex, label, score_cell, COUNT(*) AS n_rows
  FROM row_cells
  GROUP BY by_sex, label, score_cell
), groupings AS (
  SELECT * FROM (VALUES ('(all)'), ('sex')) AS list(attribute)
), group_cells AS (
  /* Each cell as text, once for every grouping, with the other attributes blanked. */
  SELECT score_cell, n_rows, attribute,
    CASE WHEN attribute = 'sex'
           THEN CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                            OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
                       THEN CAST(by_sex AS TEXT) COLLATE "C" END END AS by_sex,
    CAST(label AS TEXT) COLLATE "C" AS label
  FROM scanned CROSS JOIN groupings
), tally AS MATERIALIZED (
  /* Counts and sums by group and raw outcome. All else derives from these. */
  SELECT by_sex, score_cell, attribute, CAST(SUM(n_rows) AS BIGINT) AS n_rows,
    CASE WHEN attribute = 'sex' THEN COALESCE(by_sex, '(missing)') ELSE '(all)' END AS group_name,
    CASE WHEN attribute = 'sex'
           THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
         ELSE '(all)' END AS group_key,
    LOWER(TRIM(label)) AS label_text,
    CASE WHEN label
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(label AS DOUBLE PRECISION) END AS label_number
  FROM group_cells
  GROUP BY by_sex, label, score_cell, attribute
), readings AS MATERIALIZED (
  /* 1, 1.0, true and Yes are all 1. NULL is missing, and -1 is invalid. */
  SELECT score_cell, attribute, n_rows, group_name, group_key, label_number,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END
      AS label,
    CASE WHEN by_sex IS NULL AND attribute = 'sex' THEN 0 ELSE 1 END AS eligible,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero
  FROM tally
), outcomes AS MATERIALIZED (
  /* Each cell's weight and bin, and what makes it invalid, if anything. */
  SELECT label, score_cell, attribute, group_name, group_key, eligible,
    CAST(n_rows AS DOUBLE PRECISION) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative' END
      AS flaw
  FROM readings
), problems AS MATERIALIZED (
  /* A flaw in an outcome puts every group in doubt. */
  SELECT label, score_cell, attribute, group_name, group_key, eligible, weight, flaw,
    MIN(flaw) OVER () AS problem
  FROM outcomes
), thresholds AS (
  SELECT * FROM (VALUES (0.3, 1), (0.5, 2)) AS list(cut_at, first_cell)
), decisions AS (
  /* Scores at or above the threshold are predicted positive. */
  SELECT label, attribute, group_name, group_key, eligible, weight, flaw, problem,
    CASE WHEN score_cell >= first_cell THEN 1 WHEN score_cell < first_cell THEN 0 END AS prediction,
    CAST(cut_at AS DOUBLE PRECISION) AS threshold
  FROM problems CROSS JOIN thresholds
), counts AS MATERIALIZED (
  /* Each group's counts and sums. */
  SELECT threshold, attribute, group_key, group_name, eligible, problem, SUM(weight) AS n,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 1 THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 0 THEN weight ELSE 0 END) AS fn,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END)
      AS n_with_prediction,
    SUM(CASE WHEN flaw IS NULL AND label IN (0, 1) AND prediction IN (0, 1) THEN weight ELSE 0 END)
      AS n_complete
  FROM decisions
  GROUP BY threshold, attribute, group_key, group_name, eligible, problem
), pooled_counts AS MATERIALIZED (
  /* Beside each count, those of the whole slice. */
  SELECT threshold, attribute, group_key, group_name, eligible, problem, n, tp, fp, tn, fn,
    n_invalid, n_complete,
    SUM(n_selected) OVER (PARTITION BY threshold, attribute) AS positive_rows,
    SUM(tp + fp) OVER (PARTITION BY threshold, attribute) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY threshold, attribute) AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY threshold, attribute) AS negative_labels,
    SUM(n) OVER (PARTITION BY threshold, attribute, group_key)
      / NULLIF(SUM(n) OVER (PARTITION BY threshold, attribute), 0) AS group_share
  FROM counts
), slice_facts AS MATERIALIZED (
  /* Whether the slice's labels and bins can bear its metrics. */
  SELECT threshold, attribute, group_key, group_name, problem, n, tp, fp, tn, fn, n_invalid,
    n_complete,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND NOT positive_rows < 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND NOT negative_rows < 10 - 1e-9 THEN 'negative' END AS unlabelled_side,
    CASE WHEN group_share < 0.02e0 - 1e-12
                AND SUM(n_invalid) OVER (PARTITION BY threshold, attribute, group_key) = 0 THEN 0
         ELSE 1 END AS has_share,
    CASE WHEN group_share < 0.02e0 - 1e-12 THEN 0 ELSE eligible END AS eligible
  FROM pooled_counts
), marked_groups AS MATERIALIZED (
  /* The reference is the largest group that may be one; ties break by name. */
  /* Each group's metrics. An empty denominator gives NULL. */
  SELECT threshold, attribute, group_key, group_name, problem, fp, tn, n_invalid, n_complete,
    unlabelled_side, has_share, CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY threshold, attribute
                      ORDER BY eligible DESC, n DESC, group_name, group_key) = 1 THEN eligible
         ELSE 0 END AS is_reference,
    CASE WHEN unlabelled_side IS NULL THEN fp / NULLIF(fp + tn, 0) END AS fpr,
    CASE WHEN unlabelled_side IS NULL THEN (tp + tn) / NULLIF(tp + fp + tn + fn, 0) END AS accuracy
  FROM slice_facts
), metric_list AS (
  SELECT * FROM (VALUES
    ('fpr', 1, 'no negative labels'), ('accuracy', 2, 'no rows with both a label and a prediction')
  ) AS list(metric, metric_number, undefined_when)
), estimates AS MATERIALIZED (
  /* A row for each metric. */
  SELECT threshold, attribute, group_key, group_name, problem, unlabelled_side, is_reference, z,
    n_invalid, metric, metric_number, undefined_when,
    CASE WHEN metric = 'accuracy' THEN accuracy ELSE fpr END AS estimate,
    CASE WHEN metric = 'accuracy' THEN n_complete ELSE tn + fp END AS n
  FROM marked_groups CROSS JOIN metric_list
  WHERE has_share = 1
), spreads AS MATERIALIZED (
  /* How much each estimate varies. */
  SELECT threshold, attribute, group_key, group_name, problem, unlabelled_side, is_reference, z,
    n_invalid, metric, metric_number, undefined_when, estimate, n,
    SQRT(ABS(n * estimate * (1 - estimate) + z * z / 4)) AS spread
  FROM estimates
), intervals AS MATERIALIZED (
  /* Wilson's interval for a proportion, Student's for a mean, or a margin. */
  SELECT threshold, attribute, group_key, group_name, problem, unlabelled_side, is_reference,
    n_invalid, metric, metric_number, undefined_when, estimate, n,
    n * POWER(estimate, 2) / NULLIF(n * estimate + z * z / 2 + z * spread, 0) AS low,
    1 - n * POWER(1 - estimate, 2) / NULLIF(n * (1 - estimate) + z * z / 2 + z * spread, 0) AS high
  FROM spreads
), pairs AS MATERIALIZED (
  /* Beside each estimate, the reference's. */
  SELECT threshold, attribute, group_key, group_name, problem, unlabelled_side, is_reference,
    n_invalid, metric, metric_number, undefined_when, estimate, n, low, high,
    MAX(CASE WHEN is_reference = 1 THEN group_name END)
      OVER (PARTITION BY threshold, attribute, metric) AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN estimate END)
      OVER (PARTITION BY threshold, attribute, metric) AS reference_value,
    MAX(CASE WHEN is_reference = 1 THEN low END) OVER (PARTITION BY threshold, attribute, metric)
      AS reference_low,
    MAX(CASE WHEN is_reference = 1 THEN high END) OVER (PARTITION BY threshold, attribute, metric)
      AS reference_high,
    MAX(CASE WHEN is_reference = 1 THEN n END) OVER (PARTITION BY threshold, attribute, metric)
      AS reference_size,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END)
      OVER (PARTITION BY threshold, attribute, metric) AS reference_invalid
  FROM intervals
), gaps AS MATERIALIZED (
  /* Each gap, and how far the two intervals reach. */
  SELECT threshold, attribute, group_key, group_name, problem, unlabelled_side, is_reference,
    n_invalid, metric, metric_number, undefined_when, estimate, n, low, reference_group,
    reference_value, reference_size, reference_invalid, estimate - low AS below,
    high - estimate AS above,
    low * (2 * estimate - low) AS low_term,
    reference_value - reference_low AS reference_below,
    reference_high - reference_value AS reference_above,
    reference_low * (2 * reference_value - reference_low) AS reference_low_term,
    estimate / NULLIF(reference_value, 0) AS ratio
  FROM pairs
), gap_margins AS MATERIALIZED (
  /* Its margins are recovered from those (MOVER). */
  SELECT threshold, attribute, group_key, group_name, problem, unlabelled_side, is_reference,
    n_invalid, metric, metric_number, undefined_when, estimate, n, low, reference_group,
    reference_value, reference_size, reference_invalid, low_term, reference_low_term, ratio,
    SQRT(ABS(POWER(reference_value * below, 2) + POWER(reference_above, 2) * low_term)) AS low_root,
    SQRT(ABS(POWER(estimate * reference_below, 2) + POWER(above, 2) * reference_low_term))
      AS high_root
  FROM gaps
), comparisons AS MATERIALIZED (
  /* The bounds of the ratio. */
  /* Each row's limits, and why it can't be judged. */
  SELECT threshold, attribute, group_key, group_name, problem, is_reference, n_invalid, metric,
    metric_number, undefined_when, estimate, reference_group, reference_invalid, ratio,
    CASE WHEN is_reference = 0 AND low = 0 AND reference_value IS NOT NULL THEN 0
         WHEN is_reference = 0 THEN low_term / NULLIF(estimate * reference_value + low_root, 0) END
      AS ratio_low,
    CASE WHEN is_reference = 0
           THEN (estimate * reference_value + high_root) / NULLIF(reference_low_term, 0) END
      AS ratio_high,
    CAST(0.8 AS DOUBLE PRECISION) AS min_ratio, CAST(1.25 AS DOUBLE PRECISION) AS max_ratio,
    CASE WHEN problem IS NOT NULL THEN problem
         WHEN n_invalid > 0 OR reference_invalid > 0
           THEN 'invalid values in this group or its reference'
         WHEN NOT unlabelled_side IS NULL
           THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label'
         WHEN is_reference = 1 THEN NULL
         WHEN reference_group IS NULL THEN 'the reference group is absent or under min_share'
         WHEN estimate IS NULL THEN undefined_when
         WHEN reference_value IS NULL THEN 'the reference has ' || undefined_when
         WHEN estimate = 0 AND reference_value = 0
           THEN 'both values are 0, so there is no ratio; use max_difference' END AS why_undefined,
    CASE WHEN n < 10 - 1e-9 OR reference_size < 10 - 1e-9 THEN 1 ELSE 0 END AS is_small
  FROM gap_margins
), verdicts AS MATERIALIZED (
  /* An undefined number is never a pass. */
  SELECT threshold, attribute, group_key, group_name, problem, n_invalid, metric, metric_number,
    undefined_when, estimate, reference_group, reference_invalid, ratio, why_undefined, is_small,
    CASE WHEN why_undefined IS NOT NULL THEN 'undefined'
         WHEN is_reference = 1 THEN 'reference'
         WHEN is_small = 1 THEN 'inconclusive'
         WHEN ratio_high < min_ratio - 1e-12 OR ratio_low > max_ratio + 1e-12 THEN 'fail'
         WHEN ratio_low >= min_ratio - 1e-12 AND ratio_high <= max_ratio + 1e-12 THEN 'pass'
         ELSE 'inconclusive' END AS verdict
  FROM comparisons
), explained AS MATERIALIZED (
  /* Why, and by how much. */
  SELECT threshold, attribute, group_name, group_key, metric, reference_group, ratio, verdict,
    metric_number, estimate AS value,
    CASE WHEN verdict = 'reference' AND estimate IS NULL THEN undefined_when
         WHEN verdict <> 'inconclusive' THEN why_undefined
         WHEN is_small = 1 THEN 'a denominator is under min_group_size (10)'
         ELSE 'the interval straddles a limit' END AS reason,
    CASE WHEN n_invalid = 0 AND COALESCE(reference_invalid, 0) = 0 AND problem IS NULL THEN 1
         ELSE 0 END AS is_valid
  FROM verdicts
), gap_sizes AS MATERIALIZED (
  /* Each gap on the tolerance's scale, beside the utility over all rows. */
  SELECT threshold, attribute, group_name, group_key, metric, reference_group, verdict, reason,
    metric_number,
    CASE WHEN metric = 'fpr' AND attribute <> '(all)' AND verdict <> 'reference'
                AND verdict <> 'undefined'
           THEN CASE WHEN ratio >= 1 THEN ratio
                     WHEN ratio > 0 THEN 1 / NULLIF(ratio, 0)
                     ELSE 1e30 END END AS gap_size,
    CASE WHEN metric = 'fpr' AND attribute <> '(all)' AND verdict <> 'reference'
           THEN CASE verdict
                     WHEN 'fail' THEN 0
                     WHEN 'undefined' THEN 1
                     WHEN 'inconclusive' THEN 2
                     WHEN 'pass' THEN 3
                     WHEN 'reference' THEN 4 END END AS severity,
    MIN(CASE WHEN metric = 'fpr' AND attribute <> '(all)' AND verdict <> 'reference' THEN CASE verdict WHEN 'fail' THEN 0 WHEN 'undefined' THEN 1 WHEN 'inconclusive' THEN 2 WHEN 'pass' THEN 3 WHEN 'reference' THEN 4 END END)
      OVER (PARTITION BY threshold) AS worst_severity,
    SUM(CASE WHEN metric = 'fpr' AND attribute <> '(all)' AND verdict <> 'reference' AND verdict = 'undefined' THEN 1 ELSE 0 END)
      OVER (PARTITION BY threshold) AS n_undefined,
    MIN(CASE WHEN metric = 'fpr' AND attribute <> '(all)' AND verdict <> 'reference' AND verdict = 'undefined' THEN reason END)
      OVER (PARTITION BY threshold) AS undefined_reason,
    MAX(CASE WHEN attribute = '(all)' AND metric = 'accuracy' THEN value END)
      OVER (PARTITION BY threshold) AS utility,
    'no utility: '
      || COALESCE(MAX(CASE WHEN attribute = '(all)' AND metric = 'accuracy' THEN CASE WHEN verdict = 'undefined' THEN reason END END) OVER (PARTITION BY threshold), 'no rows with both a label and a prediction')
      AS utility_reason,
    MIN(is_valid) OVER (PARTITION BY threshold) AS all_valid
  FROM explained
), worst_gaps AS MATERIALIZED (
  /* The widest gap of each choice, and its worst verdict. */
  SELECT threshold, attribute, group_name, group_key, metric, reference_group, gap_size,
    n_undefined, undefined_reason, utility, utility_reason, all_valid,
    MAX(CASE WHEN severity = worst_severity THEN verdict END) OVER (PARTITION BY threshold)
      AS worst_verdict,
    MIN(CASE WHEN severity = worst_severity THEN reason END) OVER (PARTITION BY threshold)
      AS worst_reason,
    ROW_NUMBER()
      OVER (PARTITION BY threshold
            ORDER BY CASE WHEN gap_size IS NULL THEN 1 ELSE 0 END, FLOOR(COALESCE(gap_size, 0) * 1e9 + 0.5) DESC, CASE WHEN attribute = 'sex' THEN 1 ELSE 0 END, group_key, metric_number)
      AS place
  FROM gap_sizes
), choices AS MATERIALIZED (
  /* A row for each model and cut. */
  SELECT threshold, attribute, group_name, group_key, metric, reference_group, gap_size,
    undefined_reason, utility, utility_reason, worst_verdict, worst_reason,
    CASE WHEN n_undefined = MIN(CASE WHEN gap_size IS NOT NULL THEN n_undefined END) OVER ()
                AND all_valid = 1 THEN gap_size END AS known_gap,
    FLOOR(COALESCE(utility, 0) * 1e9 + 0.5) AS utility_rank
  FROM worst_gaps
  WHERE place = 1
), candidates AS MATERIALIZED (
  /* One that leaves more comparisons undefined than another has no known gap. */
  SELECT threshold, attribute, group_name, group_key, metric, reference_group, gap_size,
    undefined_reason, utility, utility_reason, worst_verdict, worst_reason, known_gap, utility_rank,
    CASE WHEN known_gap IS NOT NULL AND utility IS NOT NULL THEN 1 ELSE 0 END AS is_candidate,
    FLOOR(COALESCE(known_gap, 0) * 1e9 + 0.5) AS gap_rank
  FROM choices
)
SELECT threshold, utility,
  CASE WHEN known_gap < 1e30 THEN known_gap END AS gap,
  CASE WHEN known_gap IS NOT NULL THEN metric END AS metric,
  CASE WHEN known_gap IS NOT NULL THEN attribute END AS attribute,
  CASE WHEN known_gap IS NOT NULL THEN group_name END AS group_name,
  CASE WHEN known_gap IS NOT NULL THEN group_key END AS group_key,
  CASE WHEN known_gap IS NOT NULL THEN reference_group END AS reference_group,
  COALESCE(worst_verdict, 'undefined') AS verdict,
  is_candidate = 1
    AND gap_rank
          <= MIN(gap_rank)
               OVER (PARTITION BY is_candidate
                     ORDER BY utility_rank DESC, gap_rank ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)
    AND utility_rank
          >= MAX(utility_rank)
               OVER (PARTITION BY is_candidate
                     ORDER BY gap_rank, utility_rank DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)
    AS on_frontier,
  CASE WHEN utility IS NULL THEN utility_reason
       WHEN gap_size IS NULL AND worst_reason IS NULL THEN 'no two groups can be compared'
       WHEN known_gap IS NULL THEN COALESCE(undefined_reason, worst_reason)
       WHEN known_gap >= 1e30 THEN 'one of the two rates is 0, so their ratio has no bound'
       ELSE worst_reason END AS reason
FROM candidates
ORDER BY threshold
