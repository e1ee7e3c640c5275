"""Writes caravan.csv: out-of-fold predictions of four models on who buys caravan insurance.

The data is that of the CoIL Challenge 2000 (van der Putten and van Someren, from Sentient Machine Research):
5,822 customers, of whom 348 bought. The ISLP package ships it: pip install --no-deps ISLP. The models are
those of make_digits.py and an SVM, with scikit-learn's default settings. Nothing is tuned.
"""

from importlib.metadata import distribution
from pathlib import Path

import polars as pl
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import evalframe

data = pl.read_csv(distribution("ISLP").locate_file("ISLP/data/Caravan.csv")).with_columns(
    pl.col("Purchase").replace({"Yes": "buyer", "No": "other"})
)
models = {
    "svm": make_pipeline(StandardScaler(), SVC()),
    "forest": RandomForestClassifier(random_state=0),
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "logistic_balanced": make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced")),
}
log = evalframe.cross_predict(models, data, target="Purchase")
log.drop("score_other").write_csv(Path(__file__).with_name("caravan.csv"), float_precision=4)
