"""The search for weak slices, and gaps between groups."""

from functools import partial

import numpy as np
import polars as pl
from scipy import special

from benchmarks.simulations.claims import Claims
from benchmarks.simulations.logs import flagging
from evalframe import evaluate

claims = Claims("Slices and gaps", "The search is of 100,000 rows and 10 columns, of which 3 are numbers.")
ROWS = 100_000
SIZES = {"country": 10, "device": 5, "plan": 3, "channel": 4, "weekday": 7, "browser": 6, "language": 8}
COLUMNS = [*SIZES, "amount", "age", "tenure"]


def traits(rng, rows=ROWS):
    words = {
        name: pl.Series([f"{name}_{at}" for at in range(size)]).gather(rng.integers(0, size, rows))
        for name, size in SIZES.items()
    }
    numbers = {
        "amount": rng.lognormal(3, 1, rows),
        "age": rng.integers(18, 90, rows),
        "tenure": rng.exponential(5, rows),
    }
    return pl.DataFrame(words | numbers)


PLANTED = (pl.col("country") == "country_3") & (pl.col("device") == "device_1")


def answered(rng, table, weak=None, prevalence=0.2):
    y_true = rng.binomial(1, prevalence, table.height)
    recall = 0.9 if weak is None else np.where(table.select(weak).to_series(), 0.7, 0.9)
    return table.with_columns(y_true=y_true, y_pred=flagging(rng, y_true, recall, 0.05))


def searched(log, **options):
    return evaluate(log, explore=COLUMNS, **options).weak_slices()


def mixed(rng):
    table = traits(rng)
    risk = table.select(pl.when(PLANTED).then(0.9).when(pl.col("amount") > 50).then(0.5).otherwise(0.05))
    return answered(rng, table, prevalence=risk.to_series().to_numpy())


def in_clusters(rng, users, weak=None):
    """Most traits are the user's own, and so is a skill that the model has or lacks."""
    user = rng.integers(0, users, ROWS)
    table = traits(rng, users)[user].with_columns(traits(rng)["amount", "weekday"], user=user)
    y_true, luck = rng.binomial(1, 0.2, ROWS), rng.normal(0, 1.2, users)[user]
    harm = 0 if weak is None else 2 * table.select(weak).to_series().to_numpy()
    return table.with_columns(
        y_true=y_true, y_pred=y_true ^ (rng.random(ROWS) < special.expit(luck + harm - 2.7))
    )


def of_classes(rng):
    table = traits(rng)
    y_true = np.minimum(rng.geometric(np.where(table["plan"] == "plan_0", 0.2, 0.5)), 8)
    is_right = rng.random(ROWS) < 0.97 - 0.05 * y_true
    return table.with_columns(y_true=y_true, y_pred=np.where(is_right, y_true, rng.integers(1, 9, ROWS)))


for name, search in {
    "": lambda rng: searched(answered(rng, traits(rng))),
    ", where the class mix differs": lambda rng: searched(mixed(rng)),
    ", with 8 classes whose mix differs": lambda rng: searched(of_classes(rng)),
    ", with heavy weights": lambda rng: searched(
        answered(rng, traits(rng)).with_columns(w=rng.lognormal(0, 1.5, ROWS)), weight="w"
    ),
    ", in 5,000 clusters": lambda rng: searched(in_clusters(rng, 5000), cluster="user"),
    ", in 300 clusters": lambda rng: searched(in_clusters(rng, 300), cluster="user"),
}.items():
    claims.seldom(
        f"A false weak slice{name}", lambda rng, search=search: search(rng).height > 0, logs=200, quick=3
    )


def comes_first(log, **options):
    found = searched(log, **options)
    return found.height > 0 and found["slice"][0] == "country = country_3 and device = device_1"


def planted(rng):
    return answered(rng, traits(rng), PLANTED)


def echoed(rng):
    """Two more columns follow those of the weak pair."""
    table = traits(rng)
    follows = rng.random(ROWS) < 0.9
    return answered(
        rng,
        table.with_columns(language=pl.when(follows).then("country").otherwise("language"), browser="device"),
        PLANTED,
    )


claims.mostly(
    "A pair of 2% of the rows, with its misses tripled, comes first",
    lambda rng: comes_first(planted(rng)),
    quick=4,
)
claims.mostly(
    "A weak pair comes first among 5,000 clusters",
    lambda rng: comes_first(in_clusters(rng, 5000, PLANTED), cluster="user"),
    quick=2,
)
for name, log in {
    "that pair": planted,
    "it, when other columns echo its own": echoed,
    "one weak value": lambda rng: answered(rng, traits(rng), pl.col("plan") == "plan_1"),
    "a weak range of a number": lambda rng: answered(rng, traits(rng), pl.col("amount") > 35),
}.items():
    claims.ratio(f"Slices returned for {name}", lambda rng, log=log: searched(log(rng)).height, 1.5)


def finds_both(rng):
    found = searched(answered(rng, traits(rng), PLANTED | (pl.col("language") == "language_2")))["slice"]
    return set(found) == {"language = language_2", "country = country_3 and device = device_1"}


claims.mostly("Two causes are found, and no more", finds_both, 0.8, quick=3)


def gaps(rng, sizes, lead=0.0, clusters=False, metrics=None):
    group = np.repeat(np.arange(len(sizes)), sizes)
    y_true, user = rng.binomial(1, 0.3, len(group)), np.arange(len(group)) // 10
    recall = rng.beta(4, 1, len(group))[user] if clusters else 0.8 - lead * (group == 0)
    log = {"group": group, "user": user, "y_true": y_true, "y_pred": flagging(rng, y_true, recall, 0.1)}
    return evaluate(log, by="group", cluster="user" if clusters else None).gaps("group", metrics=metrics)


def excludes_zero(rng, **options):
    return (gaps(rng, **options)["lower"] > 0).any()


UNEVEN = [2000, 1000, 500, 200, 100, 50, 30, 20, 10, 5]
for name, options in {
    "2 equal groups, on any of the 4 default metrics": {"sizes": [1000] * 2},
    "2 groups, by recall": {"sizes": [1000] * 2, "metrics": "recall"},
    "10 equal groups": {"sizes": [500] * 10},
    "10 groups of 5 to 2,000 rows": {"sizes": UNEVEN},
    "10 groups, in clusters": {"sizes": [500] * 10, "clusters": True},
    "10 groups, by macro F1": {"sizes": [500] * 10, "metrics": "macro_f1"},
}.items():
    claims.seldom(f"A false gap between {name}", partial(excludes_zero, **options), quick=10)
claims.mostly(
    "A gap of 0.2 in recall is found among 10 groups",
    partial(excludes_zero, sizes=[500] * 10, lead=0.2, metrics="recall"),
    0.8,
)
claims.covers(
    "that gap",
    lambda rng: (
        gaps(rng, [500] * 10, 0.2, metrics="recall").select(pl.lit(0.2).is_between("lower", "upper")).item()
    ),
)
