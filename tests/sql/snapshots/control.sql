/* fairsql 0.1.0: disparities */
WITH source_rows AS (
  /* The columns in use. Nothing else reads the source. */
  SELECT
    `loans`.`sex` AS by_sex,
    `loans`.`branch` AS in_branch,
    `loans`.`defaulted` AS label,
    `loans`.`declined` AS prediction
  FROM `loans`
), scanned AS (
  /* The one scan: additive counts and sums. */
  SELECT
    by_sex,
    in_branch,
    label,
    prediction,
    COUNT(*) AS n_rows
  FROM source_rows
  GROUP BY
    by_sex,
    in_branch,
    label,
    prediction
), spelt AS (
  /* Values as text, so that what follows suits any column type. */
  SELECT
    CAST(by_sex AS STRING) AS by_sex,
    CAST(in_branch AS STRING) AS in_branch,
    CAST(label AS STRING) AS label,
    CAST(prediction AS STRING) AS prediction,
    n_rows
  FROM scanned
), groupings AS (
  SELECT
    *
  FROM UNNEST([STRUCT('(all)' AS attribute), STRUCT('sex' AS attribute)]) AS list
), regrouped AS (
  /* Each cell once for every grouping, with the other attributes blanked. */
  SELECT
    attribute,
    CASE WHEN attribute = 'sex' THEN by_sex END AS by_sex,
    in_branch,
    label,
    prediction,
    n_rows
  FROM spelt
  CROSS JOIN groupings
), tally AS (
  /* Counts and sums by group, raw outcome and score cell. All else derives from these. */
  SELECT
    attribute,
    CASE attribute WHEN '(all)' THEN '(all)' WHEN 'sex' THEN COALESCE(by_sex, '(missing)') END AS group_name,
    CASE attribute
      WHEN '(all)' THEN '(all)'
      WHEN 'sex' THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
    END AS group_key,
    by_sex,
    'branch=' || COALESCE(REPLACE(REPLACE(in_branch, '%', '%25'), '&', '%26'), '%null') AS stratum,
    label,
    prediction,
    CAST(SUM(n_rows) AS INT64) AS n_rows
  FROM regrouped
  GROUP BY
    attribute,
    by_sex,
    in_branch,
    label,
    prediction
), readings AS (
  /* Outcomes as folded text and as numbers, so that 1, 1.0, true and Yes agree. */
  SELECT
    tally.*,
    LOWER(TRIM(label)) AS label_text,
    SAFE_CAST(label AS FLOAT64) AS label_number,
    LOWER(TRIM(prediction)) AS prediction_text,
    SAFE_CAST(prediction AS FLOAT64) AS prediction_number,
    CASE WHEN attribute = 'sex' AND by_sex IS NULL THEN 0 ELSE 1 END AS may_be_reference
  FROM tally
), classified AS (
  /* What each outcome means. */
  SELECT
    readings.*,
    CASE
      WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 'positive'
      WHEN label_text IS NULL OR label_text IN ('', 'na', 'n/a', 'null', 'nan', '#n/a')
      THEN 'missing'
      WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 'negative'
      ELSE 'invalid'
    END AS label_reading,
    CASE
      WHEN prediction_text IN ('true', 't', 'yes', 'y') OR prediction_number = 1 THEN 'positive'
      WHEN prediction_text IS NULL OR prediction_text IN ('', 'na', 'n/a', 'null', 'nan', '#n/a')
      THEN 'missing'
      WHEN prediction_text IN ('false', 'f', 'no', 'n') OR prediction_number IN (0, -1)
      THEN 'negative'
      ELSE 'invalid'
    END AS prediction_reading
  FROM readings
), surveyed AS (
  /* What the whole table holds. */
  SELECT
    classified.*,
    MAX(CASE WHEN label_reading = 'invalid' THEN 1 ELSE 0 END) OVER () AS any_label_invalid,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero,
    MAX(CASE WHEN label_number = -1 THEN 1 ELSE 0 END) OVER () AS any_label_minus_one,
    MAX(CASE WHEN prediction_reading = 'invalid' THEN 1 ELSE 0 END) OVER () AS any_prediction_invalid,
    MAX(CASE WHEN prediction_number = 0 THEN 1 ELSE 0 END) OVER () AS any_prediction_zero,
    MAX(CASE WHEN prediction_number = -1 THEN 1 ELSE 0 END) OVER () AS any_prediction_minus_one,
    0 AS unscaled
  FROM classified
), validated AS (
  /* Mistakes that only the whole table shows, and the rows that are invalid. */
  SELECT
    surveyed.*,
    COALESCE(
      CASE
        WHEN any_label_invalid = 1 OR (any_label_zero = 1 AND any_label_minus_one = 1)
        THEN 'the label column holds values that are not known as positive or negative'
      END,
      CASE
        WHEN any_prediction_invalid = 1 OR (
          any_prediction_zero = 1 AND any_prediction_minus_one = 1
        )
        THEN 'the prediction column holds values that are not known as positive or negative'
      END
    ) AS problem,
    CASE
      WHEN label_reading = 'invalid' THEN 0
      WHEN label_number = -1 AND any_label_zero = 1 THEN 0
      WHEN prediction_reading = 'invalid' THEN 0
      WHEN prediction_number = -1 AND any_prediction_zero = 1 THEN 0
      ELSE 1
    END AS is_valid
  FROM surveyed
), decisions AS (
  /* Each cell's label and prediction, and its score bin (-1 for none). */
  SELECT
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled,
    stratum,
    CASE WHEN is_valid = 1 THEN label_reading ELSE 'invalid' END AS label,
    CASE WHEN is_valid = 1 THEN prediction_reading ELSE 'invalid' END AS prediction,
    CAST(n_rows AS FLOAT64) AS n_rows,
    CAST(n_rows AS FLOAT64) AS weight
  FROM validated
), counts AS (
  /* The confusion counts and score sums. */
  SELECT
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled,
    stratum,
    SUM(weight) AS n,
    SUM(CASE WHEN label = 'positive' AND prediction = 'positive' THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN label = 'negative' AND prediction = 'positive' THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN label = 'negative' AND prediction = 'negative' THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN label = 'positive' AND prediction = 'negative' THEN weight ELSE 0 END) AS fn,
    SUM(
      CASE
        WHEN label IN ('positive', 'negative') AND prediction IN ('positive', 'negative')
        THEN weight
        ELSE 0
      END
    ) AS n_complete,
    SUM(CASE WHEN label IN ('positive', 'negative') THEN weight ELSE 0 END) AS n_with_label,
    SUM(CASE WHEN label = 'positive' THEN weight ELSE 0 END) AS n_positive,
    SUM(CASE WHEN prediction IN ('positive', 'negative') THEN weight ELSE 0 END) AS n_with_prediction,
    SUM(CASE WHEN prediction = 'positive' THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN label = 'missing' THEN weight ELSE 0 END) AS n_missing_label,
    SUM(CASE WHEN prediction = 'missing' THEN weight ELSE 0 END) AS n_missing_prediction,
    SUM(CASE WHEN label = 'invalid' THEN n_rows ELSE 0 END) AS n_invalid
  FROM decisions
  GROUP BY
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled,
    stratum
), shares AS (
  /* Each stratum's share of the pooled denominators. */
  SELECT
    counts.*,
    SUM(n_with_prediction) OVER (PARTITION BY CAST(attribute AS STRING), CAST(stratum AS STRING)) / NULLIF(SUM(n_with_prediction) OVER (PARTITION BY CAST(attribute AS STRING)), 0) AS share_n_with_prediction,
    SUM(n_with_label) OVER (PARTITION BY CAST(attribute AS STRING), CAST(stratum AS STRING)) / NULLIF(SUM(n_with_label) OVER (PARTITION BY CAST(attribute AS STRING)), 0) AS share_n_with_label,
    SUM(n_complete) OVER (PARTITION BY CAST(attribute AS STRING), CAST(stratum AS STRING)) / NULLIF(SUM(n_complete) OVER (PARTITION BY CAST(attribute AS STRING)), 0) AS share_n_complete,
    SUM(fn
      + tp) OVER (PARTITION BY CAST(attribute AS STRING), CAST(stratum AS STRING)) / NULLIF(SUM(fn
        + tp) OVER (PARTITION BY CAST(attribute AS STRING)), 0) AS share_fn_tp,
    SUM(tn
      + fp) OVER (PARTITION BY CAST(attribute AS STRING), CAST(stratum AS STRING)) / NULLIF(SUM(tn
        + fp) OVER (PARTITION BY CAST(attribute AS STRING)), 0) AS share_tn_fp,
    SUM(fp
      + tp) OVER (PARTITION BY CAST(attribute AS STRING), CAST(stratum AS STRING)) / NULLIF(SUM(fp
        + tp) OVER (PARTITION BY CAST(attribute AS STRING)), 0) AS share_fp_tp,
    SUM(tn
      + fn) OVER (PARTITION BY CAST(attribute AS STRING), CAST(stratum AS STRING)) / NULLIF(SUM(tn
        + fn) OVER (PARTITION BY CAST(attribute AS STRING)), 0) AS share_tn_fn
  FROM counts
), sized AS (
  /* Each group's size. */
  SELECT
    shares.*,
    SUM(n) OVER (PARTITION BY CAST(attribute AS STRING), CAST(group_key AS STRING)) AS group_size
  FROM shares
), referenced AS (
  /* The reference is the largest group that may be one; ties break by name. */
  SELECT
    sized.*,
    CASE
      WHEN may_be_reference = 1
      AND DENSE_RANK() OVER (
        PARTITION BY CAST(attribute AS STRING)
        ORDER BY may_be_reference DESC, group_size DESC, group_name, group_key
      ) = 1
      THEN 1
      ELSE 0
    END AS is_reference,
    CAST(1.95996398454005e0 AS FLOAT64) AS z
  FROM sized
), totals AS (
  /* Each group's parts, added up. */
  SELECT
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled,
    is_reference,
    z,
    SUM(n) AS n,
    SUM(tp) AS tp,
    SUM(fp) AS fp,
    SUM(tn) AS tn,
    SUM(fn) AS fn,
    SUM(n_complete) AS n_complete,
    SUM(n_with_label) AS n_with_label,
    SUM(n_positive) AS n_positive,
    SUM(n_with_prediction) AS n_with_prediction,
    SUM(n_selected) AS n_selected,
    SUM(n_missing_label) AS n_missing_label,
    SUM(n_missing_prediction) AS n_missing_prediction,
    SUM(n_invalid) AS n_invalid,
    SUM(CASE WHEN n_with_prediction > 0 THEN share_n_with_prediction ELSE 0 END) AS selection_rate_coverage,
    SUM(share_n_with_prediction * (
      n_selected / NULLIF(n_with_prediction, 0)
    )) AS selection_rate_sum,
    SUM(
      share_n_with_prediction * (
        (
          n_selected / NULLIF(n_with_prediction, 0) * n_with_prediction + 2
        ) / NULLIF(n_with_prediction + 4, 0)
      )
    ) AS selection_rate_shrunk,
    SUM(
      share_n_with_prediction * share_n_with_prediction * (
        (
          n_selected / NULLIF(n_with_prediction, 0) * n_with_prediction + 2
        ) / NULLIF(n_with_prediction + 4, 0)
      ) * (
        1 - (
          n_selected / NULLIF(n_with_prediction, 0) * n_with_prediction + 2
        ) / NULLIF(n_with_prediction + 4, 0)
      ) / NULLIF(n_with_prediction, 0)
    ) AS selection_rate_variance,
    SUM(CASE WHEN n_with_label > 0 THEN share_n_with_label ELSE 0 END) AS base_rate_coverage,
    SUM(share_n_with_label * (n_positive / NULLIF(n_with_label, 0))) AS base_rate_sum,
    SUM(
      share_n_with_label * (
        (n_positive / NULLIF(n_with_label, 0) * n_with_label + 2) / NULLIF(n_with_label + 4, 0)
      )
    ) AS base_rate_shrunk,
    SUM(
      share_n_with_label * share_n_with_label * (
        (n_positive / NULLIF(n_with_label, 0) * n_with_label + 2) / NULLIF(n_with_label + 4, 0)
      ) * (
        1 - (n_positive / NULLIF(n_with_label, 0) * n_with_label + 2) / NULLIF(n_with_label + 4, 0)
      ) / NULLIF(n_with_label, 0)
    ) AS base_rate_variance,
    SUM(CASE WHEN n_complete > 0 THEN share_n_complete ELSE 0 END) AS accuracy_coverage,
    SUM(share_n_complete * ((tp + tn) / NULLIF(tp + fp + tn + fn, 0))) AS accuracy_sum,
    SUM(
      share_n_complete * (
        ((tp + tn) / NULLIF(tp + fp + tn + fn, 0) * n_complete + 2) / NULLIF(n_complete + 4, 0)
      )
    ) AS accuracy_shrunk,
    SUM(
      share_n_complete * share_n_complete * (
        ((tp + tn) / NULLIF(tp + fp + tn + fn, 0) * n_complete + 2) / NULLIF(n_complete + 4, 0)
      ) * (
        1 - ((tp + tn) / NULLIF(tp + fp + tn + fn, 0) * n_complete + 2) / NULLIF(n_complete + 4, 0)
      ) / NULLIF(n_complete, 0)
    ) AS accuracy_variance,
    SUM(CASE WHEN fn + tp > 0 THEN share_fn_tp ELSE 0 END) AS tpr_coverage,
    SUM(share_fn_tp * (tp / NULLIF(tp + fn, 0))) AS tpr_sum,
    SUM(
      share_fn_tp * ((tp / NULLIF(tp + fn, 0) * (fn + tp) + 2) / NULLIF(fn + tp + 4, 0))
    ) AS tpr_shrunk,
    SUM(
      share_fn_tp * share_fn_tp * (
        (tp / NULLIF(tp + fn, 0) * (fn + tp) + 2) / NULLIF(fn + tp + 4, 0)
      ) * (
        1 - (tp / NULLIF(tp + fn, 0) * (fn + tp) + 2) / NULLIF(fn + tp + 4, 0)
      ) / NULLIF(fn + tp, 0)
    ) AS tpr_variance,
    SUM(CASE WHEN fn + tp > 0 THEN share_fn_tp ELSE 0 END) AS fnr_coverage,
    SUM(share_fn_tp * (fn / NULLIF(tp + fn, 0))) AS fnr_sum,
    SUM(
      share_fn_tp * ((fn / NULLIF(tp + fn, 0) * (fn + tp) + 2) / NULLIF(fn + tp + 4, 0))
    ) AS fnr_shrunk,
    SUM(
      share_fn_tp * share_fn_tp * (
        (fn / NULLIF(tp + fn, 0) * (fn + tp) + 2) / NULLIF(fn + tp + 4, 0)
      ) * (
        1 - (fn / NULLIF(tp + fn, 0) * (fn + tp) + 2) / NULLIF(fn + tp + 4, 0)
      ) / NULLIF(fn + tp, 0)
    ) AS fnr_variance,
    SUM(CASE WHEN tn + fp > 0 THEN share_tn_fp ELSE 0 END) AS fpr_coverage,
    SUM(share_tn_fp * (fp / NULLIF(fp + tn, 0))) AS fpr_sum,
    SUM(
      share_tn_fp * ((fp / NULLIF(fp + tn, 0) * (tn + fp) + 2) / NULLIF(tn + fp + 4, 0))
    ) AS fpr_shrunk,
    SUM(
      share_tn_fp * share_tn_fp * (
        (fp / NULLIF(fp + tn, 0) * (tn + fp) + 2) / NULLIF(tn + fp + 4, 0)
      ) * (
        1 - (fp / NULLIF(fp + tn, 0) * (tn + fp) + 2) / NULLIF(tn + fp + 4, 0)
      ) / NULLIF(tn + fp, 0)
    ) AS fpr_variance,
    SUM(CASE WHEN tn + fp > 0 THEN share_tn_fp ELSE 0 END) AS tnr_coverage,
    SUM(share_tn_fp * (tn / NULLIF(fp + tn, 0))) AS tnr_sum,
    SUM(
      share_tn_fp * ((tn / NULLIF(fp + tn, 0) * (tn + fp) + 2) / NULLIF(tn + fp + 4, 0))
    ) AS tnr_shrunk,
    SUM(
      share_tn_fp * share_tn_fp * (
        (tn / NULLIF(fp + tn, 0) * (tn + fp) + 2) / NULLIF(tn + fp + 4, 0)
      ) * (
        1 - (tn / NULLIF(fp + tn, 0) * (tn + fp) + 2) / NULLIF(tn + fp + 4, 0)
      ) / NULLIF(tn + fp, 0)
    ) AS tnr_variance,
    SUM(CASE WHEN fp + tp > 0 THEN share_fp_tp ELSE 0 END) AS ppv_coverage,
    SUM(share_fp_tp * (tp / NULLIF(tp + fp, 0))) AS ppv_sum,
    SUM(
      share_fp_tp * ((tp / NULLIF(tp + fp, 0) * (fp + tp) + 2) / NULLIF(fp + tp + 4, 0))
    ) AS ppv_shrunk,
    SUM(
      share_fp_tp * share_fp_tp * (
        (tp / NULLIF(tp + fp, 0) * (fp + tp) + 2) / NULLIF(fp + tp + 4, 0)
      ) * (
        1 - (tp / NULLIF(tp + fp, 0) * (fp + tp) + 2) / NULLIF(fp + tp + 4, 0)
      ) / NULLIF(fp + tp, 0)
    ) AS ppv_variance,
    SUM(CASE WHEN fp + tp > 0 THEN share_fp_tp ELSE 0 END) AS fdr_coverage,
    SUM(share_fp_tp * (fp / NULLIF(tp + fp, 0))) AS fdr_sum,
    SUM(
      share_fp_tp * ((fp / NULLIF(tp + fp, 0) * (fp + tp) + 2) / NULLIF(fp + tp + 4, 0))
    ) AS fdr_shrunk,
    SUM(
      share_fp_tp * share_fp_tp * (
        (fp / NULLIF(tp + fp, 0) * (fp + tp) + 2) / NULLIF(fp + tp + 4, 0)
      ) * (
        1 - (fp / NULLIF(tp + fp, 0) * (fp + tp) + 2) / NULLIF(fp + tp + 4, 0)
      ) / NULLIF(fp + tp, 0)
    ) AS fdr_variance,
    SUM(CASE WHEN tn + fn > 0 THEN share_tn_fn ELSE 0 END) AS npv_coverage,
    SUM(share_tn_fn * (tn / NULLIF(tn + fn, 0))) AS npv_sum,
    SUM(
      share_tn_fn * ((tn / NULLIF(tn + fn, 0) * (tn + fn) + 2) / NULLIF(tn + fn + 4, 0))
    ) AS npv_shrunk,
    SUM(
      share_tn_fn * share_tn_fn * (
        (tn / NULLIF(tn + fn, 0) * (tn + fn) + 2) / NULLIF(tn + fn + 4, 0)
      ) * (
        1 - (tn / NULLIF(tn + fn, 0) * (tn + fn) + 2) / NULLIF(tn + fn + 4, 0)
      ) / NULLIF(tn + fn, 0)
    ) AS npv_variance,
    SUM(CASE WHEN tn + fn > 0 THEN share_tn_fn ELSE 0 END) AS false_omission_rate_coverage,
    SUM(share_tn_fn * (fn / NULLIF(tn + fn, 0))) AS false_omission_rate_sum,
    SUM(
      share_tn_fn * ((fn / NULLIF(tn + fn, 0) * (tn + fn) + 2) / NULLIF(tn + fn + 4, 0))
    ) AS false_omission_rate_shrunk,
    SUM(
      share_tn_fn * share_tn_fn * (
        (fn / NULLIF(tn + fn, 0) * (tn + fn) + 2) / NULLIF(tn + fn + 4, 0)
      ) * (
        1 - (fn / NULLIF(tn + fn, 0) * (tn + fn) + 2) / NULLIF(tn + fn + 4, 0)
      ) / NULLIF(tn + fn, 0)
    ) AS false_omission_rate_variance
  FROM referenced
  GROUP BY
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled,
    is_reference,
    z
), rates AS (
  /* The metrics of the counts. An empty denominator gives NULL. */
  SELECT
    totals.*,
    selection_rate_sum / NULLIF(selection_rate_coverage, 0) AS selection_rate,
    selection_rate_shrunk * (
      selection_rate_coverage - selection_rate_shrunk
    ) / NULLIF(selection_rate_variance, 0) AS selection_rate_trials,
    base_rate_sum / NULLIF(base_rate_coverage, 0) AS base_rate,
    base_rate_shrunk * (
      base_rate_coverage - base_rate_shrunk
    ) / NULLIF(base_rate_variance, 0) AS base_rate_trials,
    accuracy_sum / NULLIF(accuracy_coverage, 0) AS accuracy,
    accuracy_shrunk * (
      accuracy_coverage - accuracy_shrunk
    ) / NULLIF(accuracy_variance, 0) AS accuracy_trials,
    tpr_sum / NULLIF(tpr_coverage, 0) AS tpr,
    tpr_shrunk * (tpr_coverage - tpr_shrunk) / NULLIF(tpr_variance, 0) AS tpr_trials,
    fnr_sum / NULLIF(fnr_coverage, 0) AS fnr,
    fnr_shrunk * (fnr_coverage - fnr_shrunk) / NULLIF(fnr_variance, 0) AS fnr_trials,
    fpr_sum / NULLIF(fpr_coverage, 0) AS fpr,
    fpr_shrunk * (fpr_coverage - fpr_shrunk) / NULLIF(fpr_variance, 0) AS fpr_trials,
    tnr_sum / NULLIF(tnr_coverage, 0) AS tnr,
    tnr_shrunk * (tnr_coverage - tnr_shrunk) / NULLIF(tnr_variance, 0) AS tnr_trials,
    ppv_sum / NULLIF(ppv_coverage, 0) AS ppv,
    ppv_shrunk * (ppv_coverage - ppv_shrunk) / NULLIF(ppv_variance, 0) AS ppv_trials,
    fdr_sum / NULLIF(fdr_coverage, 0) AS fdr,
    fdr_shrunk * (fdr_coverage - fdr_shrunk) / NULLIF(fdr_variance, 0) AS fdr_trials,
    npv_sum / NULLIF(npv_coverage, 0) AS npv,
    npv_shrunk * (npv_coverage - npv_shrunk) / NULLIF(npv_variance, 0) AS npv_trials,
    false_omission_rate_sum / NULLIF(false_omission_rate_coverage, 0) AS false_omission_rate,
    false_omission_rate_shrunk * (
      false_omission_rate_coverage - false_omission_rate_shrunk
    ) / NULLIF(false_omission_rate_variance, 0) AS false_omission_rate_trials
  FROM totals
), metric_list AS (
  SELECT
    *
  FROM UNNEST([
    STRUCT(
      'selection_rate' AS metric,
      'ratio' AS judged_on,
      0 AS lowest,
      1 AS highest,
      'no predictions' AS undefined_when
    ),
    STRUCT('base_rate' AS metric, 'ratio' AS judged_on, 0 AS lowest, 1 AS highest, 'no labels' AS undefined_when),
    STRUCT(
      'accuracy' AS metric,
      'ratio' AS judged_on,
      0 AS lowest,
      1 AS highest,
      'no rows with both a label and a prediction' AS undefined_when
    ),
    STRUCT('tpr' AS metric, 'ratio' AS judged_on, 0 AS lowest, 1 AS highest, 'no positive labels' AS undefined_when),
    STRUCT('fnr' AS metric, 'ratio' AS judged_on, 0 AS lowest, 1 AS highest, 'no positive labels' AS undefined_when),
    STRUCT('fpr' AS metric, 'ratio' AS judged_on, 0 AS lowest, 1 AS highest, 'no negative labels' AS undefined_when),
    STRUCT('tnr' AS metric, 'ratio' AS judged_on, 0 AS lowest, 1 AS highest, 'no negative labels' AS undefined_when),
    STRUCT(
      'ppv' AS metric,
      'ratio' AS judged_on,
      0 AS lowest,
      1 AS highest,
      'no positive predictions' AS undefined_when
    ),
    STRUCT(
      'fdr' AS metric,
      'ratio' AS judged_on,
      0 AS lowest,
      1 AS highest,
      'no positive predictions' AS undefined_when
    ),
    STRUCT(
      'npv' AS metric,
      'ratio' AS judged_on,
      0 AS lowest,
      1 AS highest,
      'no negative predictions' AS undefined_when
    ),
    STRUCT(
      'false_omission_rate' AS metric,
      'ratio' AS judged_on,
      0 AS lowest,
      1 AS highest,
      'no negative predictions' AS undefined_when
    )
  ]) AS list
), metric_rows AS (
  /* A row for each metric. */
  SELECT
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled,
    is_reference,
    z,
    n_invalid,
    metric,
    judged_on,
    lowest,
    highest,
    undefined_when,
    CASE metric
      WHEN 'selection_rate' THEN selection_rate
      WHEN 'base_rate' THEN base_rate
      WHEN 'accuracy' THEN accuracy
      WHEN 'tpr' THEN tpr
      WHEN 'fnr' THEN fnr
      WHEN 'fpr' THEN fpr
      WHEN 'tnr' THEN tnr
      WHEN 'ppv' THEN ppv
      WHEN 'fdr' THEN fdr
      WHEN 'npv' THEN npv
      WHEN 'false_omission_rate' THEN false_omission_rate
    END AS estimate,
    CASE
      WHEN metric = 'selection_rate' THEN n_with_prediction
      WHEN metric = 'base_rate' THEN n_with_label
      WHEN metric = 'accuracy' THEN n_complete
      WHEN metric IN ('tpr', 'fnr') THEN fn + tp
      WHEN metric IN ('fpr', 'tnr') THEN tn + fp
      WHEN metric IN ('ppv', 'fdr') THEN fp + tp
      WHEN metric IN ('npv', 'false_omission_rate') THEN tn + fn
    END AS n,
    CASE
      WHEN metric = 'selection_rate' THEN n_with_prediction
      WHEN metric = 'base_rate' THEN n_with_label
      WHEN metric = 'accuracy' THEN n_complete
      WHEN metric IN ('tpr', 'fnr') THEN fn + tp
      WHEN metric IN ('fpr', 'tnr') THEN tn + fp
      WHEN metric IN ('ppv', 'fdr') THEN fp + tp
      WHEN metric IN ('npv', 'false_omission_rate') THEN tn + fn
    END AS sample_size,
    CASE metric
      WHEN 'selection_rate' THEN selection_rate_trials
      WHEN 'base_rate' THEN base_rate_trials
      WHEN 'accuracy' THEN accuracy_trials
      WHEN 'tpr' THEN tpr_trials
      WHEN 'fnr' THEN fnr_trials
      WHEN 'fpr' THEN fpr_trials
      WHEN 'tnr' THEN tnr_trials
      WHEN 'ppv' THEN ppv_trials
      WHEN 'fdr' THEN fdr_trials
      WHEN 'npv' THEN npv_trials
      WHEN 'false_omission_rate' THEN false_omission_rate_trials
    END AS trials,
    CAST(NULL AS FLOAT64) AS variance,
    CASE metric
      WHEN 'selection_rate'
      THEN CASE WHEN selection_rate_coverage < 1 - 1e-9 THEN 1
        - selection_rate_coverage ELSE 0 END * selection_rate
      WHEN 'base_rate'
      THEN CASE WHEN base_rate_coverage < 1 - 1e-9 THEN 1
        - base_rate_coverage ELSE 0 END * base_rate
      WHEN 'accuracy'
      THEN CASE WHEN accuracy_coverage < 1 - 1e-9 THEN 1 - accuracy_coverage ELSE 0 END * accuracy
      WHEN 'tpr' THEN CASE WHEN tpr_coverage < 1 - 1e-9 THEN 1 - tpr_coverage ELSE 0 END * tpr
      WHEN 'fnr' THEN CASE WHEN fnr_coverage < 1 - 1e-9 THEN 1 - fnr_coverage ELSE 0 END * fnr
      WHEN 'fpr' THEN CASE WHEN fpr_coverage < 1 - 1e-9 THEN 1 - fpr_coverage ELSE 0 END * fpr
      WHEN 'tnr' THEN CASE WHEN tnr_coverage < 1 - 1e-9 THEN 1 - tnr_coverage ELSE 0 END * tnr
      WHEN 'ppv' THEN CASE WHEN ppv_coverage < 1 - 1e-9 THEN 1 - ppv_coverage ELSE 0 END * ppv
      WHEN 'fdr' THEN CASE WHEN fdr_coverage < 1 - 1e-9 THEN 1 - fdr_coverage ELSE 0 END * fdr
      WHEN 'npv' THEN CASE WHEN npv_coverage < 1 - 1e-9 THEN 1 - npv_coverage ELSE 0 END * npv
      WHEN 'false_omission_rate'
      THEN CASE WHEN false_omission_rate_coverage < 1 - 1e-9 THEN 1
        - false_omission_rate_coverage ELSE 0 END * false_omission_rate
    END AS drop_by,
    CASE metric
      WHEN 'selection_rate'
      THEN CASE WHEN selection_rate_coverage < 1 - 1e-9 THEN 1
        - selection_rate_coverage ELSE 0 END * (
        1 - selection_rate
      )
      WHEN 'base_rate'
      THEN CASE WHEN base_rate_coverage < 1 - 1e-9 THEN 1 - base_rate_coverage ELSE 0 END * (
        1 - base_rate
      )
      WHEN 'accuracy'
      THEN CASE WHEN accuracy_coverage < 1 - 1e-9 THEN 1 - accuracy_coverage ELSE 0 END * (
        1 - accuracy
      )
      WHEN 'tpr' THEN CASE WHEN tpr_coverage < 1 - 1e-9 THEN 1 - tpr_coverage ELSE 0 END * (1 - tpr)
      WHEN 'fnr' THEN CASE WHEN fnr_coverage < 1 - 1e-9 THEN 1 - fnr_coverage ELSE 0 END * (1 - fnr)
      WHEN 'fpr' THEN CASE WHEN fpr_coverage < 1 - 1e-9 THEN 1 - fpr_coverage ELSE 0 END * (1 - fpr)
      WHEN 'tnr' THEN CASE WHEN tnr_coverage < 1 - 1e-9 THEN 1 - tnr_coverage ELSE 0 END * (1 - tnr)
      WHEN 'ppv' THEN CASE WHEN ppv_coverage < 1 - 1e-9 THEN 1 - ppv_coverage ELSE 0 END * (1 - ppv)
      WHEN 'fdr' THEN CASE WHEN fdr_coverage < 1 - 1e-9 THEN 1 - fdr_coverage ELSE 0 END * (1 - fdr)
      WHEN 'npv' THEN CASE WHEN npv_coverage < 1 - 1e-9 THEN 1 - npv_coverage ELSE 0 END * (1 - npv)
      WHEN 'false_omission_rate'
      THEN CASE WHEN false_omission_rate_coverage < 1 - 1e-9 THEN 1
        - false_omission_rate_coverage ELSE 0 END * (
        1 - false_omission_rate
      )
    END AS rise_by,
    CAST(NULL AS FLOAT64) AS slice_deviation,
    CAST(NULL AS FLOAT64) AS slice_base_rate,
    CASE metric
      WHEN 'selection_rate'
      THEN 1 - CASE WHEN selection_rate_coverage < 1 - 1e-9 THEN 1
        - selection_rate_coverage ELSE 0 END
      WHEN 'base_rate'
      THEN 1 - CASE WHEN base_rate_coverage < 1 - 1e-9 THEN 1 - base_rate_coverage ELSE 0 END
      WHEN 'accuracy'
      THEN 1 - CASE WHEN accuracy_coverage < 1 - 1e-9 THEN 1 - accuracy_coverage ELSE 0 END
      WHEN 'tpr' THEN 1 - CASE WHEN tpr_coverage < 1 - 1e-9 THEN 1 - tpr_coverage ELSE 0 END
      WHEN 'fnr' THEN 1 - CASE WHEN fnr_coverage < 1 - 1e-9 THEN 1 - fnr_coverage ELSE 0 END
      WHEN 'fpr' THEN 1 - CASE WHEN fpr_coverage < 1 - 1e-9 THEN 1 - fpr_coverage ELSE 0 END
      WHEN 'tnr' THEN 1 - CASE WHEN tnr_coverage < 1 - 1e-9 THEN 1 - tnr_coverage ELSE 0 END
      WHEN 'ppv' THEN 1 - CASE WHEN ppv_coverage < 1 - 1e-9 THEN 1 - ppv_coverage ELSE 0 END
      WHEN 'fdr' THEN 1 - CASE WHEN fdr_coverage < 1 - 1e-9 THEN 1 - fdr_coverage ELSE 0 END
      WHEN 'npv' THEN 1 - CASE WHEN npv_coverage < 1 - 1e-9 THEN 1 - npv_coverage ELSE 0 END
      WHEN 'false_omission_rate'
      THEN 1 - CASE WHEN false_omission_rate_coverage < 1 - 1e-9 THEN 1
        - false_omission_rate_coverage ELSE 0 END
    END AS coverage
  FROM rates
  CROSS JOIN metric_list
), intervals AS (
  /* Wilson intervals for proportions, t intervals for means, margins for the others. */
  SELECT
    metric_rows.*,
    CASE
      WHEN NOT trials IS NULL
      THEN trials * POWER(estimate, 2) / NULLIF(trials * estimate + z * z / 2
        + z * SQRT(ABS(trials * estimate * (
        1 - estimate
      ) + z * z / 4)), 0)
      WHEN NOT variance IS NULL THEN estimate - CASE
        WHEN sample_size > 1.5 THEN z * (
          1 + (z * z + 1) / NULLIF(4 * (sample_size - 1), 0) + (
            5 * POWER(z, 4) + 16 * z * z + 3
          ) / NULLIF(96 * (sample_size - 1) * (sample_size - 1), 0) + (
            3 * POWER(z, 6) + 19 * POWER(z, 4) + 17 * z * z - 15
          ) / NULLIF(384 * POWER(sample_size - 1, 3), 0) + (
            79 * POWER(z, 8) + 776 * POWER(z, 6) + 1482 * POWER(z, 4) - 1920 * z * z - 945
          ) / NULLIF(92160 * POWER(sample_size - 1, 4), 0)
        ) * SQRT(variance / NULLIF(sample_size - 1, 0))
      END
      ELSE estimate
    END - COALESCE(drop_by, 0) AS raw_low,
    CASE
      WHEN NOT trials IS NULL THEN 1 - trials * POWER(1 - estimate, 2) / NULLIF(
        trials * (1 - estimate) + z * z / 2 + z * SQRT(ABS(trials * estimate * (
          1 - estimate
        ) + z * z / 4)),
        0
      )
      WHEN NOT variance IS NULL THEN estimate + CASE
        WHEN sample_size > 1.5 THEN z * (
          1 + (z * z + 1) / NULLIF(4 * (sample_size - 1), 0) + (
            5 * POWER(z, 4) + 16 * z * z + 3
          ) / NULLIF(96 * (sample_size - 1) * (sample_size - 1), 0) + (
            3 * POWER(z, 6) + 19 * POWER(z, 4) + 17 * z * z - 15
          ) / NULLIF(384 * POWER(sample_size - 1, 3), 0) + (
            79 * POWER(z, 8) + 776 * POWER(z, 6) + 1482 * POWER(z, 4) - 1920 * z * z - 945
          ) / NULLIF(92160 * POWER(sample_size - 1, 4), 0)
        ) * SQRT(variance / NULLIF(sample_size - 1, 0))
      END
      ELSE estimate
    END + COALESCE(rise_by, 0) AS raw_high
  FROM metric_rows
), estimates AS (
  /* Bounds stay within what the metric can be. */
  SELECT
    intervals.*,
    CASE WHEN raw_low < lowest THEN lowest ELSE raw_low END AS low,
    CASE WHEN raw_high > highest THEN highest ELSE raw_high END AS high
  FROM intervals
), paired AS (
  /* Beside each estimate, the reference's. */
  SELECT
    estimates.*,
    MAX(CASE WHEN is_reference = 1 THEN group_name END) OVER (PARTITION BY CAST(attribute AS STRING), CAST(metric AS STRING)) AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN estimate END) OVER (PARTITION BY CAST(attribute AS STRING), CAST(metric AS STRING)) AS reference_value,
    MAX(CASE WHEN is_reference = 1 THEN low END) OVER (PARTITION BY CAST(attribute AS STRING), CAST(metric AS STRING)) AS reference_low,
    MAX(CASE WHEN is_reference = 1 THEN high END) OVER (PARTITION BY CAST(attribute AS STRING), CAST(metric AS STRING)) AS reference_high,
    MAX(CASE WHEN is_reference = 1 THEN sample_size END) OVER (PARTITION BY CAST(attribute AS STRING), CAST(metric AS STRING)) AS reference_size,
    MAX(CASE WHEN is_reference = 1 THEN trials END) OVER (PARTITION BY CAST(attribute AS STRING), CAST(metric AS STRING)) AS reference_trials,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END) OVER (PARTITION BY CAST(attribute AS STRING), CAST(metric AS STRING)) AS reference_invalid,
    is_reference AS is_own_reference
  FROM estimates
), compared AS (
  /* Differences and ratios, with intervals recovered from the two groups' own (MOVER). */
  SELECT
    paired.*,
    estimate - reference_value AS difference,
    CASE
      WHEN is_own_reference = 0
      THEN estimate - reference_value
        - SQRT(POWER(estimate - low, 2) + POWER(reference_high - reference_value, 2))
    END AS difference_low,
    CASE
      WHEN is_own_reference = 0
      THEN estimate - reference_value
        + SQRT(POWER(high - estimate, 2) + POWER(reference_value - reference_low, 2))
    END AS difference_high,
    CASE WHEN judged_on = 'ratio' THEN estimate / NULLIF(reference_value, 0) END AS ratio,
    CASE
      WHEN is_own_reference = 0 AND judged_on = 'ratio' THEN CASE
        WHEN low = 0 AND NOT reference_value IS NULL THEN 0
        ELSE low * (2 * estimate - low) / NULLIF(
          estimate * reference_value + SQRT(
            ABS(
              POWER(reference_value * (
                estimate - low
              ), 2) + POWER(reference_high - reference_value, 2) * low * (2 * estimate - low)
            )
          ),
          0
        )
      END
    END AS ratio_low,
    CASE
      WHEN is_own_reference = 0 AND judged_on = 'ratio' THEN (
        estimate * reference_value + SQRT(
          ABS(
            POWER(estimate * (
              reference_value - reference_low
            ), 2) + POWER(high - estimate, 2) * reference_low * (
              2 * reference_value - reference_low
            )
          )
        )
      ) / NULLIF(reference_low * (2 * reference_value - reference_low), 0)
    END AS ratio_high,
    CASE
      WHEN is_own_reference = 0
      AND metric IN (
        'selection_rate',
        'base_rate',
        'accuracy',
        'tpr',
        'fnr',
        'fpr',
        'tnr',
        'ppv',
        'fdr',
        'npv',
        'false_omission_rate'
      )
      THEN ABS(estimate - reference_value) / NULLIF(
        SQRT(
          ABS(
            (
              estimate * trials + reference_value * reference_trials
            ) / NULLIF(trials + reference_trials, 0) * (
              1 - (
                estimate * trials + reference_value * reference_trials
              ) / NULLIF(trials + reference_trials, 0)
            ) * (1 / NULLIF(trials, 0) + 1 / NULLIF(reference_trials, 0))
          )
        ),
        0
      )
    END AS z_score
  FROM paired
), evidence AS (
  /* The limits for each row, and what is held against them. */
  SELECT
    compared.*,
    CAST(CASE WHEN judged_on = 'ratio' THEN 0.8 END AS FLOAT64) AS min_ratio,
    CAST(CASE WHEN judged_on = 'ratio' THEN 1.25 END AS FLOAT64) AS max_ratio,
    CAST(CASE
      WHEN judged_on = 'difference' THEN 0.1
      WHEN judged_on = 'standardized difference' THEN 0.2
      WHEN judged_on = 'value' THEN (0.5 - ABS(slice_base_rate - 0.5)) / 4
    END AS FLOAT64) AS max_gap,
    difference / NULLIF(slice_deviation, 0) AS standardized_difference,
    difference_low / NULLIF(slice_deviation, 0) AS standardized_difference_low,
    CASE judged_on
      WHEN 'value' THEN low
      WHEN 'standardized difference' THEN difference_low / NULLIF(slice_deviation, 0)
      ELSE difference_low
    END AS judged_gap_low,
    ratio_low AS judged_ratio_low,
    difference_high / NULLIF(slice_deviation, 0) AS standardized_difference_high,
    CASE judged_on
      WHEN 'value' THEN high
      WHEN 'standardized difference' THEN difference_high / NULLIF(slice_deviation, 0)
      ELSE difference_high
    END AS judged_gap_high,
    ratio_high AS judged_ratio_high,
    4 / NULLIF(4 + z_score, 0) AS tail_argument
  FROM compared
), rulings AS (
  /* The first ruling that applies, and the pooled z test. */
  SELECT
    evidence.*,
    CASE
      WHEN NOT problem IS NULL THEN 'table problem'
      WHEN n_invalid > 0 OR reference_invalid > 0 THEN 'invalid'
      WHEN is_own_reference = 1 AND metric <> 'calibration_error' THEN 'reference'
      WHEN reference_group IS NULL THEN 'no reference'
      WHEN estimate IS NULL THEN 'no value'
      WHEN reference_value IS NULL AND metric <> 'calibration_error' THEN 'no reference value'
      WHEN judged_on = 'standardized difference' AND standardized_difference IS NULL
      THEN 'no spread'
      WHEN NOT min_ratio IS NULL AND estimate = 0 AND reference_value = 0 THEN 'no ratio'
      WHEN sample_size < 10 - 1e-9 OR (reference_size < 10 - 1e-9 AND metric <> 'calibration_error')
      THEN 'too small'
      WHEN judged_ratio_high < min_ratio - 1e-12
      OR judged_ratio_low > max_ratio + 1e-12
      OR judged_gap_high < -max_gap - 1e-12
      OR judged_gap_low > max_gap + 1e-12
      THEN 'outside'
      WHEN (
        min_ratio IS NULL
        OR (judged_ratio_low >= min_ratio - 1e-12 AND judged_ratio_high <= max_ratio + 1e-12)
      )
      AND (
        max_gap IS NULL OR (
          judged_gap_low >= -max_gap - 1e-12 AND judged_gap_high <= max_gap + 1e-12
        )
      )
      THEN 'inside'
      ELSE 'straddles'
    END AS ruling,
    CASE
      WHEN z_score < 1e-9 THEN 1
      WHEN z_score > 37 THEN 0
      ELSE tail_argument * EXP(
        -1.612085330363e0 + 0.9999821271519e0 * tail_argument
          + 0.4378646410143e0 * POWER(tail_argument, 2) + 0.20402154377e0 * POWER(tail_argument, 3)
          + 0.105254373732e0 * POWER(tail_argument, 4) - 0.1834518258717e0 * POWER(tail_argument, 5)
          + 0.5827679568367e0 * POWER(tail_argument, 6) - 1.706676687713e0 * POWER(tail_argument, 7)
          + 2.989161299834e0 * POWER(tail_argument, 8) - 3.736805795165e0 * POWER(tail_argument, 9)
          + 2.842300509996e0 * POWER(tail_argument, 10)
          - 0.8193304523677e0 * POWER(tail_argument, 11)
          - 0.3682353543508e0 * POWER(tail_argument, 12)
          + 0.3367131548183e0 * POWER(tail_argument, 13)
          - 0.07148016140931e0 * POWER(tail_argument, 14) - z_score * z_score / 2
      )
    END AS p_value
  FROM evidence
), verdicts AS (
  /* An undefined number is never a pass. */
  SELECT
    rulings.*,
    CASE
      WHEN ruling IN (
        'table problem',
        'invalid',
        'unscaled',
        'no reference',
        'no value',
        'no reference value',
        'no spread',
        'no ratio'
      )
      THEN 'undefined'
      WHEN ruling = 'reference' THEN 'reference'
      WHEN ruling IN ('too small', 'straddles') THEN 'inconclusive'
      WHEN ruling = 'outside' THEN 'fail'
      WHEN ruling = 'inside' THEN 'pass'
    END AS verdict,
    CASE
      WHEN ruling = 'table problem' THEN problem
      WHEN ruling = 'invalid' THEN 'invalid values in this group or its reference'
      WHEN ruling = 'unscaled' THEN 'scores lie outside 0 to 1 and score_range is not given'
      WHEN ruling = 'reference' THEN CASE WHEN estimate IS NULL THEN undefined_when END
      WHEN ruling = 'no reference' THEN 'the reference group is absent'
      WHEN ruling = 'no value' THEN undefined_when
      WHEN ruling = 'no reference value' THEN 'the reference has ' || undefined_when
      WHEN ruling = 'no spread' THEN 'the scores do not vary'
      WHEN ruling = 'no ratio' THEN 'both values are 0, so there is no ratio; use max_difference'
      WHEN ruling = 'too small' THEN 'a denominator is under min_group_size (10)'
      WHEN ruling = 'straddles' THEN 'the interval straddles a limit'
    END AS reason,
    CASE
      WHEN ruling = 'outside' THEN GREATEST(
        CASE
          WHEN min_ratio IS NULL THEN -1e6
          ELSE GREATEST(
            LN(GREATEST(COALESCE(ratio_low, 0), 1e-12) / NULLIF(max_ratio, 0)),
            LN(min_ratio / NULLIF(GREATEST(COALESCE(ratio_high, 1e12), 1e-12), 0))
          ) / NULLIF(GREATEST(LN(max_ratio / NULLIF(min_ratio, 0)) / 2, 0.01), 0)
        END,
        CASE
          WHEN max_gap + CASE judged_on
            WHEN 'value' THEN low
            WHEN 'standardized difference' THEN difference_low / NULLIF(slice_deviation, 0)
            ELSE difference_low
          END IS NULL
          THEN -1e6
          ELSE (
            GREATEST(
              CASE judged_on
                WHEN 'value' THEN low
                WHEN 'standardized difference' THEN difference_low / NULLIF(slice_deviation, 0)
                ELSE difference_low
              END,
              -CASE judged_on
                WHEN 'value' THEN high
                WHEN 'standardized difference' THEN difference_high / NULLIF(slice_deviation, 0)
                ELSE difference_high
              END
            ) - max_gap
          ) / NULLIF(GREATEST(max_gap, 0.01), 0)
        END
      )
    END AS excess
  FROM rulings
), comparisons AS (
  /* Each group against its reference. */
  SELECT
    attribute,
    group_name,
    group_key,
    metric,
    n,
    estimate AS value,
    low,
    high,
    reference_group,
    reference_value,
    difference,
    difference_low,
    difference_high,
    ratio,
    ratio_low,
    ratio_high,
    standardized_difference,
    standardized_difference_low,
    standardized_difference_high,
    p_value,
    verdict,
    reason,
    excess,
    coverage
  FROM verdicts
  WHERE
    attribute <> '(all)'
)
SELECT
  attribute,
  group_name,
  group_key,
  metric,
  CAST(n AS INT64) AS n,
  value,
  low,
  high,
  reference_group,
  reference_value,
  difference,
  difference_low,
  difference_high,
  ratio,
  ratio_low,
  ratio_high,
  standardized_difference,
  standardized_difference_low,
  standardized_difference_high,
  p_value,
  verdict,
  reason,
  excess,
  coverage
FROM comparisons
ORDER BY
  CASE comparisons.attribute WHEN '(all)' THEN 0 WHEN 'sex' THEN 1 END,
  comparisons.group_name,
  comparisons.group_key,
  CASE comparisons.metric
    WHEN 'selection_rate' THEN 0
    WHEN 'base_rate' THEN 1
    WHEN 'accuracy' THEN 2
    WHEN 'tpr' THEN 3
    WHEN 'fnr' THEN 4
    WHEN 'fpr' THEN 5
    WHEN 'tnr' THEN 6
    WHEN 'ppv' THEN 7
    WHEN 'fdr' THEN 8
    WHEN 'npv' THEN 9
    WHEN 'false_omission_rate' THEN 10
  END
