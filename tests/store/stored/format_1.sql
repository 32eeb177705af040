BEGIN TRANSACTION;
CREATE TABLE "fairness_calibration" (
  "period" TEXT,
  "attribute" TEXT,
  "group_name" TEXT,
  "group_key" TEXT,
  "bin_low" DOUBLE PRECISION,
  "bin_high" DOUBLE PRECISION,
  "n" BIGINT,
  "mean_score" DOUBLE PRECISION,
  "expected_rate" DOUBLE PRECISION,
  "observed_rate" DOUBLE PRECISION,
  "low" DOUBLE PRECISION,
  "high" DOUBLE PRECISION,
  "reference_rate" DOUBLE PRECISION
);
INSERT INTO "fairness_calibration" VALUES('2025-01-01','(all)','(all)','(all)',0.0,0.5,2,0.25,0.25,0.0,0.0,6.57619772493345911001e-01,0.0);
INSERT INTO "fairness_calibration" VALUES('2025-01-01','(all)','(all)','(all)',0.5,1.0,2,0.75,0.75,0.5,9.45312057342310302354e-02,0.905468794265769,0.5);
INSERT INTO "fairness_calibration" VALUES('2025-01-01','band','< 40','band=< 40',0.0,0.5,1,0.25,0.25,0.0,0.0,7.93450685622761886506e-01,0.0);
INSERT INTO "fairness_calibration" VALUES('2025-01-01','band','>= 40','band=>= 40',0.0,0.5,1,0.25,0.25,0.0,0.0,7.93450685622761886506e-01,0.0);
INSERT INTO "fairness_calibration" VALUES('2025-01-01','band','< 40','band=< 40',0.5,1.0,2,0.75,0.75,0.5,9.45312057342310302354e-02,0.905468794265769,0.5);
CREATE TABLE "fairness_checks" (
  "period" TEXT,
  "attribute" TEXT,
  "group_name" TEXT,
  "group_key" TEXT,
  "check_name" TEXT,
  "criterion" TEXT,
  "metric" TEXT,
  "n" BIGINT,
  "value" DOUBLE PRECISION,
  "low" DOUBLE PRECISION,
  "high" DOUBLE PRECISION,
  "reference_group" TEXT,
  "reference_value" DOUBLE PRECISION,
  "difference" DOUBLE PRECISION,
  "difference_low" DOUBLE PRECISION,
  "difference_high" DOUBLE PRECISION,
  "ratio" DOUBLE PRECISION,
  "ratio_low" DOUBLE PRECISION,
  "ratio_high" DOUBLE PRECISION,
  "standardized_difference" DOUBLE PRECISION,
  "standardized_difference_low" DOUBLE PRECISION,
  "standardized_difference_high" DOUBLE PRECISION,
  "p_value" DOUBLE PRECISION,
  "verdict" TEXT,
  "reason" TEXT,
  "excess" DOUBLE PRECISION,
  "severity" TEXT,
  "offending" BOOLEAN,
  "blocking" BOOLEAN
);
INSERT INTO "fairness_checks" VALUES('2025-01-01','band','< 40','band=< 40','fpr',NULL,'fpr',2,0.5,9.45312057342310302354e-02,0.905468794265769,'< 40',0.5,0.0,NULL,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL,'error',0,0);
INSERT INTO "fairness_checks" VALUES('2025-01-01','band','>= 40','band=>= 40','fpr',NULL,'fpr',1,0.0,0.0,7.93450685622761886506e-01,'< 40',0.5,-0.5,-0.905468794265769,3.91049344109835161908e-01,0.0,0.0,2.71203691921278133847e+00,NULL,NULL,NULL,0.386476230759769,'inconclusive','a denominator is under min_group_size (10)',NULL,'error',0,0);
CREATE TABLE "fairness_criteria" (
  "period" TEXT,
  "attribute" TEXT,
  "group_name" TEXT,
  "group_key" TEXT,
  "criterion" TEXT,
  "reference_group" TEXT,
  "verdict" TEXT,
  "reason" TEXT,
  "metric" TEXT,
  "value" DOUBLE PRECISION,
  "reference_value" DOUBLE PRECISION,
  "difference" DOUBLE PRECISION,
  "ratio" DOUBLE PRECISION
);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','< 40','band=< 40','balance_negative_class','< 40','reference',NULL,'mean_score_negative',0.5,0.5,0.0,NULL);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','>= 40','band=>= 40','balance_negative_class','< 40','inconclusive','a denominator is under min_group_size (10)','mean_score_negative',0.25,0.5,-0.25,NULL);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','< 40','band=< 40','balance_positive_class','< 40','reference',NULL,'mean_score_positive',0.75,0.75,0.0,NULL);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','>= 40','band=>= 40','balance_positive_class','< 40','undefined','no positive labels with a score','mean_score_positive',NULL,0.75,NULL,NULL);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','< 40','band=< 40','calibration_within_groups','< 40','inconclusive','a denominator is under min_group_size (10)','calibration_error',0.25,0.25,0.0,NULL);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','>= 40','band=>= 40','calibration_within_groups','< 40','inconclusive','a denominator is under min_group_size (10)','calibration_error',0.25,0.25,0.0,NULL);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','< 40','band=< 40','demographic_parity','< 40','reference',NULL,'selection_rate',6.66666666666666629659e-01,6.66666666666666629659e-01,0.0,1.0);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','>= 40','band=>= 40','demographic_parity','< 40','inconclusive','a denominator is under min_group_size (10)','selection_rate',0.0,6.66666666666666629659e-01,-6.66666666666666629659e-01,0.0);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','< 40','band=< 40','equal_accuracy','< 40','reference',NULL,'accuracy',6.66666666666666629659e-01,6.66666666666666629659e-01,0.0,1.0);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','>= 40','band=>= 40','equal_accuracy','< 40','inconclusive','a denominator is under min_group_size (10)','accuracy',1.0,6.66666666666666629659e-01,3.3333333333333337034e-01,1.5);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','< 40','band=< 40','equal_calibration','< 40','reference',NULL,'calibration_gap',0.0,0.0,0.0,NULL);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','>= 40','band=>= 40','equal_calibration','< 40','inconclusive','a denominator is under min_group_size (10)','calibration_gap',0.0,0.0,0.0,NULL);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','< 40','band=< 40','equal_error_ratio','< 40','reference','no negative labels or no false negatives','fpr_fnr_ratio',NULL,NULL,NULL,NULL);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','>= 40','band=>= 40','equal_error_ratio','< 40','undefined','no negative labels or no false negatives','fpr_fnr_ratio',NULL,NULL,NULL,NULL);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','< 40','band=< 40','equal_fnr','< 40','reference',NULL,'fnr',0.0,0.0,0.0,NULL);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','>= 40','band=>= 40','equal_fnr','< 40','undefined','no positive labels','fnr',NULL,0.0,NULL,NULL);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','< 40','band=< 40','equal_fpr','< 40','reference',NULL,'fpr',0.5,0.5,0.0,1.0);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','>= 40','band=>= 40','equal_fpr','< 40','inconclusive','a denominator is under min_group_size (10)','fpr',0.0,0.5,-0.5,0.0);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','< 40','band=< 40','equal_opportunity','< 40','reference',NULL,'tpr',1.0,1.0,0.0,1.0);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','>= 40','band=>= 40','equal_opportunity','< 40','undefined','no positive labels','tpr',NULL,1.0,NULL,NULL);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','< 40','band=< 40','equalized_odds','< 40','reference',NULL,'tpr',1.0,1.0,0.0,1.0);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','>= 40','band=>= 40','equalized_odds','< 40','undefined','no positive labels','tpr',NULL,1.0,NULL,NULL);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','< 40','band=< 40','predictive_parity','< 40','reference',NULL,'ppv',0.5,0.5,0.0,1.0);
INSERT INTO "fairness_criteria" VALUES('2025-01-01','band','>= 40','band=>= 40','predictive_parity','< 40','undefined','no positive predictions','ppv',NULL,0.5,NULL,NULL);
CREATE TABLE "fairness_disparities" (
  "period" TEXT,
  "attribute" TEXT,
  "group_name" TEXT,
  "group_key" TEXT,
  "metric" TEXT,
  "n" BIGINT,
  "value" DOUBLE PRECISION,
  "low" DOUBLE PRECISION,
  "high" DOUBLE PRECISION,
  "reference_group" TEXT,
  "reference_value" DOUBLE PRECISION,
  "difference" DOUBLE PRECISION,
  "difference_low" DOUBLE PRECISION,
  "difference_high" DOUBLE PRECISION,
  "ratio" DOUBLE PRECISION,
  "ratio_low" DOUBLE PRECISION,
  "ratio_high" DOUBLE PRECISION,
  "standardized_difference" DOUBLE PRECISION,
  "standardized_difference_low" DOUBLE PRECISION,
  "standardized_difference_high" DOUBLE PRECISION,
  "p_value" DOUBLE PRECISION,
  "verdict" TEXT,
  "reason" TEXT,
  "excess" DOUBLE PRECISION
);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','accuracy',3,6.66666666666666629659e-01,2.07659600802048260881e-01,9.3850805527960357022e-01,'< 40',6.66666666666666629659e-01,0.0,NULL,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','accuracy',1,1.0,2.06549314377238085738e-01,1.0,'< 40',6.66666666666666629659e-01,3.3333333333333337034e-01,-5.05392921816844142846e-01,7.92340399197951739118e-01,1.5,3.03410896253993700444e-01,4.8155731598138391547e+00,NULL,NULL,NULL,5.04985075050238596539e-01,'inconclusive','a denominator is under min_group_size (10)',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','auc',1,0.75,3.64822560737339207648e-01,9.40010295311578647492e-01,'< 40',0.75,0.0,NULL,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','auc',0,NULL,NULL,NULL,'< 40',0.75,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'undefined','scored labels of one class at most',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','balanced_accuracy',1,0.75,2.82423961065547901583e-01,9.9745980392141375681e-01,'< 40',0.75,0.0,NULL,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','balanced_accuracy',0,NULL,NULL,NULL,'< 40',0.75,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'undefined','labels of one class at most',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','base_rate',3,3.33333333333333314829e-01,6.1491944720396422841e-02,7.92340399197951739118e-01,'< 40',3.33333333333333314829e-01,0.0,NULL,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','base_rate',1,0.0,0.0,7.93450685622761886506e-01,'< 40',3.33333333333333314829e-01,-3.33333333333333314829e-01,-7.92340399197951739118e-01,5.05392921816844253868e-01,0.0,0.0,4.11311105806583920951e+00,NULL,NULL,NULL,5.04985075050238596539e-01,'inconclusive','a denominator is under min_group_size (10)',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','brier',3,2.29166666666666657414e-01,0.0,9.40925223649966113725e-01,'< 40',2.29166666666666657414e-01,0.0,NULL,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','brier',1,0.0625,NULL,NULL,'< 40',2.29166666666666657414e-01,-1.66666666666666657414e-01,NULL,NULL,2.72727272727272762598e-01,NULL,NULL,NULL,NULL,NULL,NULL,'inconclusive','a denominator is under min_group_size (10)',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','calibration_error',3,0.25,0.0,0.550926489754217,'< 40',0.25,0.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'inconclusive','a denominator is under min_group_size (10)',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','calibration_error',1,0.25,0.0,6.46725342811380943253e-01,'< 40',0.25,0.0,-3.91224682549292712696e-01,4.68925364667777122562e-01,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'inconclusive','a denominator is under min_group_size (10)',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','calibration_gap',3,0.0,0.0,0.0,'< 40',0.0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','calibration_gap',1,0.0,0.0,5.61054360340970448284e-01,'< 40',0.0,0.0,0.0,5.61054360340970448284e-01,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'inconclusive','a denominator is under min_group_size (10)',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','f1',2,6.66666666666666629659e-01,0.0,1.0,'< 40',6.66666666666666629659e-01,0.0,NULL,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','f1',0,NULL,NULL,NULL,'< 40',6.66666666666666629659e-01,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'undefined','no positive labels or predictions',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','false_omission_rate',1,0.0,0.0,7.93450685622761886506e-01,'< 40',0.0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','false_omission_rate',1,0.0,0.0,7.93450685622761886506e-01,'< 40',0.0,0.0,-7.93450685622761886506e-01,7.93450685622761886506e-01,NULL,0.0,NULL,NULL,NULL,NULL,NULL,'undefined','both values are 0, so there is no ratio; use max_difference',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','fdr',2,0.5,9.45312057342310302354e-02,0.905468794265769,'< 40',0.5,0.0,NULL,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','fdr',0,NULL,NULL,NULL,'< 40',0.5,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'undefined','no positive predictions',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','fn_fp_ratio',1,0.0,0.0,3.84145882069410937731e+00,'< 40',0.0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','fn_fp_ratio',0,NULL,NULL,NULL,'< 40',0.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'undefined','no false positives',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','fnr',1,0.0,0.0,7.93450685622761886506e-01,'< 40',0.0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','fnr',0,NULL,NULL,NULL,'< 40',0.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'undefined','no positive labels',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','fpr',2,0.5,9.45312057342310302354e-02,0.905468794265769,'< 40',0.5,0.0,NULL,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','fpr',1,0.0,0.0,7.93450685622761886506e-01,'< 40',0.5,-0.5,-0.905468794265769,3.91049344109835161908e-01,0.0,0.0,2.71203691921278133847e+00,NULL,NULL,NULL,0.386476230759769,'inconclusive','a denominator is under min_group_size (10)',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','fpr_fnr_ratio',1,NULL,NULL,NULL,'< 40',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'reference','no negative labels or no false negatives',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','fpr_fnr_ratio',0,NULL,NULL,NULL,'< 40',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'undefined','no negative labels or no false negatives',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','mcc',1,0.5,-4.24273742878073067963e-01,0.910637483163111,'< 40',0.5,0.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','mcc',0,NULL,NULL,NULL,'< 40',0.5,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'undefined','labels or predictions of one class at most',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','mean_score',3,5.8333333333333337034e-01,-1.28425223649965558614e-01,1.29509189031663218827e+00,'< 40',5.8333333333333337034e-01,0.0,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','mean_score',1,0.25,NULL,NULL,'< 40',5.8333333333333337034e-01,-3.3333333333333337034e-01,NULL,NULL,NULL,NULL,NULL,-1.15470053837925168416e+00,NULL,NULL,NULL,'inconclusive','a denominator is under min_group_size (10)',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','mean_score_negative',2,0.5,-2.32502939086991933237e+00,3.32502939086991933237e+00,'< 40',0.5,0.0,NULL,NULL,NULL,NULL,NULL,0.0,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','mean_score_negative',1,0.25,NULL,NULL,'< 40',0.5,-0.25,NULL,NULL,NULL,NULL,NULL,-8.66025403784438818632e-01,NULL,NULL,NULL,'inconclusive','a denominator is under min_group_size (10)',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','mean_score_positive',1,0.75,NULL,NULL,'< 40',0.75,0.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','mean_score_positive',0,NULL,NULL,NULL,'< 40',0.75,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'undefined','no positive labels with a score',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','npv',1,1.0,2.06549314377238085738e-01,1.0,'< 40',1.0,0.0,NULL,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','npv',1,1.0,2.06549314377238085738e-01,1.0,'< 40',1.0,0.0,-7.93450685622761886506e-01,7.93450685622761886506e-01,1.0,2.06549314377238085738e-01,4.84145882069411,NULL,NULL,NULL,NULL,'inconclusive','a denominator is under min_group_size (10)',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','ppv',2,0.5,9.45312057342310302354e-02,0.905468794265769,'< 40',0.5,0.0,NULL,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','ppv',0,NULL,NULL,NULL,'< 40',0.5,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'undefined','no positive predictions',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','selection_rate',3,6.66666666666666629659e-01,2.07659600802048260881e-01,9.3850805527960357022e-01,'< 40',6.66666666666666629659e-01,0.0,NULL,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','selection_rate',1,0.0,0.0,7.93450685622761886506e-01,'< 40',6.66666666666666629659e-01,-6.66666666666666629659e-01,-9.3850805527960357022e-01,2.49985654024704850861e-01,0.0,0.0,1.64110990370723786035e+00,NULL,NULL,NULL,2.48213079012144066659e-01,'inconclusive','a denominator is under min_group_size (10)',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','tnr',2,0.5,9.45312057342310302354e-02,0.905468794265769,'< 40',0.5,0.0,NULL,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','tnr',1,1.0,2.06549314377238085738e-01,1.0,'< 40',0.5,0.5,-3.91049344109835161908e-01,0.905468794265769,2.0,3.82991291831273561463e-01,1.05785173502540690297e+01,NULL,NULL,NULL,0.386476230759769,'inconclusive','a denominator is under min_group_size (10)',NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','< 40','band=< 40','tpr',1,1.0,2.06549314377238085738e-01,1.0,'< 40',1.0,0.0,NULL,NULL,1.0,NULL,NULL,NULL,NULL,NULL,NULL,'reference',NULL,NULL);
INSERT INTO "fairness_disparities" VALUES('2025-01-01','band','>= 40','band=>= 40','tpr',0,NULL,NULL,NULL,'< 40',1.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'undefined','no positive labels',NULL);
CREATE TABLE "fairness_groups" (
  "period" TEXT,
  "attribute" TEXT,
  "group_name" TEXT,
  "group_key" TEXT,
  "n" BIGINT,
  "n_missing_label" BIGINT,
  "n_missing_prediction" BIGINT,
  "n_missing_score" BIGINT,
  "n_invalid" BIGINT,
  "tp" BIGINT,
  "fp" BIGINT,
  "tn" BIGINT,
  "fn" BIGINT,
  "selection_rate" DOUBLE PRECISION,
  "base_rate" DOUBLE PRECISION,
  "accuracy" DOUBLE PRECISION,
  "tpr" DOUBLE PRECISION,
  "fnr" DOUBLE PRECISION,
  "fpr" DOUBLE PRECISION,
  "tnr" DOUBLE PRECISION,
  "ppv" DOUBLE PRECISION,
  "fdr" DOUBLE PRECISION,
  "npv" DOUBLE PRECISION,
  "false_omission_rate" DOUBLE PRECISION,
  "fpr_fnr_ratio" DOUBLE PRECISION,
  "fn_fp_ratio" DOUBLE PRECISION,
  "f1" DOUBLE PRECISION,
  "balanced_accuracy" DOUBLE PRECISION,
  "mcc" DOUBLE PRECISION,
  "mean_score" DOUBLE PRECISION,
  "mean_score_positive" DOUBLE PRECISION,
  "mean_score_negative" DOUBLE PRECISION,
  "brier" DOUBLE PRECISION,
  "auc" DOUBLE PRECISION,
  "calibration_error" DOUBLE PRECISION,
  "calibration_gap" DOUBLE PRECISION
);
INSERT INTO "fairness_groups" VALUES('2025-01-01','(all)','(all)','(all)',4,0,0,0,0,1,1,2,0,0.5,0.25,0.75,1.0,0.0,3.33333333333333314829e-01,6.66666666666666629659e-01,0.5,0.5,1.0,0.0,NULL,0.0,6.66666666666666629659e-01,8.33333333333333259318e-01,5.77350269189625842081e-01,0.5,0.75,4.1666666666666668517e-01,0.1875,8.3333333333333337034e-01,0.25,0.0);
INSERT INTO "fairness_groups" VALUES('2025-01-01','band','< 40','band=< 40',3,0,0,0,0,1,1,1,0,6.66666666666666629659e-01,3.33333333333333314829e-01,6.66666666666666629659e-01,1.0,0.0,0.5,0.5,0.5,0.5,1.0,0.0,NULL,0.0,6.66666666666666629659e-01,0.75,0.5,5.8333333333333337034e-01,0.75,0.5,2.29166666666666657414e-01,0.75,0.25,0.0);
INSERT INTO "fairness_groups" VALUES('2025-01-01','band','>= 40','band=>= 40',1,0,0,0,0,0,0,1,0,0.0,0.0,1.0,NULL,NULL,0.0,1.0,NULL,NULL,1.0,0.0,NULL,NULL,NULL,NULL,NULL,0.25,NULL,0.25,0.0625,NULL,0.25,0.0);
CREATE TABLE "fairness_runs" (
  "run_number" BIGINT,
  "format_version" BIGINT,
  "fairsql_version" TEXT,
  "status" TEXT,
  "ran_at" TEXT,
  "scanned_from" TEXT,
  "scanned_until" TEXT,
  "latest_time" TEXT,
  "n_rows" BIGINT,
  "tally_fingerprint" TEXT,
  "results_fingerprint" TEXT,
  "spec" TEXT
);
INSERT INTO "fairness_runs" VALUES(1,1,'0.1.0','complete','2026-12-25 07:58:27',NULL,'2026-12-25','2025-01-20 00:00:00',4,'d16557ba9d6b90cd','fe51d2138e942875','{"table": "scored", "label": "y", "score": "s", "threshold": 0.5, "bins": 2, "by": [["band"]], "attributes": {"band": {"column": "age", "edges": [40.0]}}, "time": "t", "period": "month", "checks": [{"metric": "fpr", "window": 2}]}');
CREATE TABLE "fairness_tally" (
  "period" TEXT,
  "period_number" BIGINT,
  "attribute" TEXT,
  "group_name" TEXT,
  "group_key" TEXT,
  "by_band" TEXT,
  "label" TEXT,
  "score_cell" BIGINT,
  "fault" TEXT,
  "fault_value" TEXT,
  "n_rows" BIGINT,
  "score_sum" DOUBLE PRECISION,
  "score_squares" DOUBLE PRECISION,
  "score_min" DOUBLE PRECISION,
  "score_max" DOUBLE PRECISION,
  "latest_time" DOUBLE PRECISION
);
INSERT INTO "fairness_tally" VALUES('2025-01-01',660,'(all)','(all)','(all)',NULL,'0',1,NULL,NULL,2,0.5,0.125,0.25,0.25,1736640000.0);
INSERT INTO "fairness_tally" VALUES('2025-01-01',660,'(all)','(all)','(all)',NULL,'0',2,NULL,NULL,1,0.75,0.5625,0.75,0.75,1736467200.0);
INSERT INTO "fairness_tally" VALUES('2025-01-01',660,'(all)','(all)','(all)',NULL,'1',2,NULL,NULL,1,0.75,0.5625,0.75,0.75,1737331200.0);
INSERT INTO "fairness_tally" VALUES('2025-01-01',660,'band','< 40','band=< 40','< 40','0',1,NULL,NULL,1,0.25,0.0625,0.25,0.25,1736553600.0);
INSERT INTO "fairness_tally" VALUES('2025-01-01',660,'band','< 40','band=< 40','< 40','0',2,NULL,NULL,1,0.75,0.5625,0.75,0.75,1736467200.0);
INSERT INTO "fairness_tally" VALUES('2025-01-01',660,'band','< 40','band=< 40','< 40','1',2,NULL,NULL,1,0.75,0.5625,0.75,0.75,1737331200.0);
INSERT INTO "fairness_tally" VALUES('2025-01-01',660,'band','>= 40','band=>= 40','>= 40','0',1,NULL,NULL,1,0.25,0.0625,0.25,0.25,1736640000.0);
CREATE TABLE scored (age int, y int, s real, t text);
INSERT INTO "scored" VALUES(30,0,0.75,'2025-01-10');
INSERT INTO "scored" VALUES(30,0,0.25,'2025-01-11');
INSERT INTO "scored" VALUES(50,0,0.25,'2025-01-12');
INSERT INTO "scored" VALUES(30,1,0.75,'2025-01-20');
COMMIT;
