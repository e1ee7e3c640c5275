"""Writes digits.csv: out-of-fold predictions of three models on a rare class.

The data is the UCI optical digits (Alpaydin and Kaynak), which scikit-learn ships. Two nines in three are
left out, so that "nine" is 3.6% of the cases.
"""

from pathlib import Path

import polars as pl
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import evalframe

digits = load_digits()
is_nine = pl.col("digit") == 9
data = (
    pl.DataFrame(digits.data / 16, digits.feature_names)
    .with_columns(digit=digits.target)
    .filter(~is_nine | (is_nine.cum_sum() % 3 == 0))
    .with_columns(digit=pl.when(is_nine).then(pl.lit("nine")).otherwise(pl.lit("other")))
)
models = {
    "forest": RandomForestClassifier(random_state=0),
    "logistic": LogisticRegression(),
    "logistic_balanced": LogisticRegression(class_weight="balanced"),
}
log = evalframe.cross_predict(models, data, target="digit")
log.drop("score_other").write_csv(Path(__file__).with_name("digits.csv"), float_precision=4)
