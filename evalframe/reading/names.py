"""What columns are usually called."""

import re
import unicodedata
from functools import lru_cache

from evalframe.reading.request import ONE_COLUMN_ROLES, Request, columns_in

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
LIKENESSES = {
    "truth": re.compile(
        "true|truth|actual|label|target|correct|outcome|gold|expected|answer|observ|실제|정답"
    ),
    "prediction": re.compile("pred|guess|response|output|estimate|hat$|예측"),
    "score": re.compile("score|prob|confidence|logit|확률|점수"),
    "id": re.compile("^(sample|example|row|case|question|item|image|doc|record)?(id|index|idx)$|^[.]row$"),
    "cluster": re.compile(
        "^((patient|subject|participant|person|user|customer|client|account|household|student|author|speaker"
        "|session|conversation|document|doc|article|video|cluster|환자|사용자|고객)-?(id|no|number|key|name|번호)?"
        "|groupid|mrn)$"
    ),
    "model": re.compile(
        "^[.]?(ml|ai|base)?(models?|modell?[oe]?|modèle|모델|モデル|模型|algo|algorithm|알고리즘|estimator|learner"
        "|classifier|clf|method|approach|arch|architecture|network|backbone|llm|system|engine|predictor|detector"
        "|scorer|pipeline|wflow|workflow|config|checkpoint|ckpt|variant|version|experiment|exp|run|trial|arm"
        "|candidate|epoch|seed)[-.]?(id|name|version|ver|type|variant|tag|key|path|uri|label|명|이름|버전)?$"
    ),
    "split": re.compile(
        "^(data)?(split|set|subset|partition|stage|phase|usage|role|mode)(name|type)?$|^(is|in)?train"
    ),
}
"""Of loose names. They lead to a hint or a suggestion, and never to a role."""


@lru_cache(maxsize=4096)
def loose(name: str) -> str:
    """A column name without its case, spaces and underscores."""
    return "".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


TIERS = {role: [set(map(loose, tier.split())) for tier in tiers] for role, tiers in ALIASES.items()}


def looks_like(role: str, name: str) -> bool:
    return bool(LIKENESSES[role].search(loose(name)))


def known_names(request: Request) -> set[str]:
    """Every loose name that marks a row as the header."""
    given = [
        name for role in (*ONE_COLUMN_ROLES, "prediction") for name in columns_in(getattr(request, role))
    ]
    aliases = (name for tiers in TIERS.values() for tier in tiers for name in tier)
    return {*aliases, *map(loose, [*given, *request.slices, *request.explored, *request.score_columns])}
