"""Lists the usual names of each role's column, and compares names loosely."""

import re
import unicodedata
from functools import lru_cache

from evalframe.options import ONE_COLUMN_ROLES, Request, columns_in

# A later tier is tried only when no column matches an earlier one.
ALIASES = {
    "truth": (
        "y_true truth actual true_label actual_label true_class actual_class ground_truth gold "
        "gold_label obs observed y_test 실제값 정답",
        "label target y class",
    ),
    "prediction": (
        "y_pred prediction predictions predicted pred predicted_label pred_label prediction_label "
        "predicted_class y_hat 예측값",
    ),
    "model": ("model model_name model_id classifier",),
    "fold": ("fold cv_fold resample",),
    "repeat": ("repeat",),
}
_WORD, _HUMP = re.compile(r"[^\W\d_]+|\d+"), re.compile("(?<=[a-z])(?=[A-Z])")
_KEY = "[-.]?(id|no|number|key|uuid|hash|name|번호)"
CLUSTERS = (
    re.compile(
        f"(patient|participant|person|user|customer|student|author|speaker|환자|사용자|고객)({_KEY})?|mrn"
    ),
    re.compile(f"(subject|client|account|member|household){_KEY.replace('|name', '')}"),
    re.compile(f"(document|doc|article|conversation|session|video|문서){_KEY}"),
)
"""The loose names of a found `cluster`, in tiers. People come first, since one has several documents."""
TIMES = (
    *(
        "timestamp",
        "ts",
        "eventtime",
        "eventts",
        "eventtimestamp",
        "predictiontime",
        "predictedat",
        "scoredat",
    ),
    *("loggedat", "requesttime", "datetime", "time", "date", "eventdate", "createdat", "시각", "일시"),
)
"""The loose names of a column that may hold the time of a prediction, the likeliest first."""


@lru_cache(maxsize=1 << 16)
def loose(name: str) -> str:
    """Reduce a column's name to what matters in a match, without case, spaces and underscores."""
    return "".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


TIERS = {role: [set(map(loose, tier.split())) for tier in tiers] for role, tiers in ALIASES.items()}


def is_usual(name: str) -> bool:
    """Whether a column of this name is given a role without being asked for."""
    return any(loose(name) in tier for tiers in TIERS.values() for tier in tiers)


def words_of(name: str) -> list[str]:
    """Split a name into its lower-case words and numbers, however it joins them."""
    return _WORD.findall(_HUMP.sub(" ", name).casefold())


def answer_names(request: Request) -> set[str]:
    """Return every loose name that the predictions or the scores may have."""
    return TIERS["prediction"][0] | _headings(
        [*columns_in(request.correct or request.prediction), *request.score_columns]
    )


def known_names(request: Request) -> set[str]:
    """Return every loose name that marks a row as the header."""
    given = [
        name
        for role in (*ONE_COLUMN_ROLES, "prediction", "correct")
        for name in columns_in(getattr(request, role))
    ]
    aliases = (name for tiers in TIERS.values() for tier in tiers for name in tier)
    return {*aliases, *_headings([*given, *request.slices, *request.explored, *request.score_columns])}


def _headings(given: list[str]) -> set[str]:
    """Loosen some names. One with a dot may be a path, so the part before the dot counts too."""
    return {loose(part) for name in given for part in (name, name.split(".")[0])}
