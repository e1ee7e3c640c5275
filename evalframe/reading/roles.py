"""Which column plays which role."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache

from evalframe.errors import InputError, UsageError, argument, listing
from evalframe.reading.request import AUTO, ONE_COLUMN_ROLES, Request, names_in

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
_NAME_HINTS = {
    "truth": ("true", "truth", "actual", "label", "target", "correct", "outcome", "gold", "expected"),
    "prediction": ("pred", "guess", "response", "output", "answer", "estimate"),
    "score": ("score", "prob", "confidence", "logit"),
}
_CLUSTER_NAMES = re.compile(
    "(patient|subject|participant|person|user|customer|client|account|household|student|author|speaker|session|conversation|document|doc|article|video|cluster|환자|사용자|고객)-?(id|no|number|key|name|번호)?|groupid|mrn"
)
_MOST_COLUMNS_LISTED = 40


@lru_cache(maxsize=4096)
def loose(name: str) -> str:
    """A column name without its case, spaces and underscores."""
    return "".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


_TIERS = {role: [set(map(loose, tier.split())) for tier in tiers] for role, tiers in ALIASES.items()}


def known_names(request: Request) -> set[str]:
    """Every loose name that marks a row as the header."""
    given = [name for role in (*ONE_COLUMN_ROLES, "prediction") for name in names_in(getattr(request, role))]
    aliases = (name for tiers in _TIERS.values() for tier in tiers for name in tier)
    return {*aliases, *map(loose, [*given, *request.slices, *request.score_columns])}


@dataclass(frozen=True)
class Roles:
    """The position of each column in use, under the internal name that it will have.

    The names are those of `ONE_COLUMN_ROLES`, and the numbered `prediction_0`, `score_0` and `slice_0`.
    Users' names never reach a query, where some are patterns.
    """

    positions: dict[str, int]
    header: tuple[str, ...]

    def name(self, role: str) -> str:
        return self.header[self.positions[role]]

    def numbered(self, stem: str) -> list[str]:
        return [role for role in self.positions if role.startswith(stem + "_")]

    def hints(self) -> dict[str, str]:
        """Unused columns that look like a score, an id or a cluster."""
        unused = [name for at, name in enumerate(self.header) if at not in self.positions.values()]
        scores = [name for name in unused if any(word in loose(name) for word in _NAME_HINTS["score"])]
        ids = [name for name in unused if loose(name) in ("id", "sampleid", "exampleid", "rowid", "caseid")]
        found = {}
        if scores and not self.numbered("score"):
            found["score"] = scores[-1]
        if ids and "id" not in self.positions and "model" in self.positions:
            found["id"] = ids[0]
        clusters = [name for name in unused if _CLUSTER_NAMES.fullmatch(loose(name))]
        if clusters and "cluster" not in self.positions:
            found["cluster"] = clusters[0]
        return found


def assign(
    header: Sequence[str], request: Request, where: str, sample: Callable[[], Sequence[object]]
) -> Roles:
    """Match a header to the request. `sample` gives a value from each column, for messages."""
    columns = _Columns(tuple(header), where, sample)
    positions = {
        role: columns.named(name, role)
        for role in ONE_COLUMN_ROLES
        if isinstance(name := getattr(request, role), str)
    }
    for role, names in (("prediction", names_in(request.prediction)), ("score", request.score_columns)):
        positions |= {f"{role}_{at}": columns.named(name, role) for at, name in enumerate(names)}
    if positions.get("truth", -1) in [at for role, at in positions.items() if role.startswith("pred")]:
        raise UsageError(f"{request.truth!r} is given as both truth and prediction. Name two columns.")

    for role in ALIASES:
        named_by_list = request.wide_models and role in ("model", "prediction")
        if getattr(request, role) is AUTO and not named_by_list:
            found = columns.by_alias(role, taken=set(positions.values()))
            if found is not None:
                positions["prediction_0" if role == "prediction" else role] = found

    lacking = [role for role in ("truth", "prediction") if not {role, f"{role}_0"} & positions.keys()]
    if request.score is not None and "prediction" in lacking:
        lacking.remove("prediction")
    if lacking:
        raise columns.lacks(lacking, taken=set(positions.values()))
    if request.threshold is not None and "prediction_0" in positions:
        raise InputError(
            f"{argument('threshold')} would overrule the logged predictions in "
            f"{header[positions['prediction_0']]!r}. To cut the scores instead, add "
            f"{argument('prediction', None)}."
        )
    if "prediction_0" not in positions and (request.abstentions or request.missing == "abstain"):
        asked = argument("abstain") if request.abstentions else argument("missing", "abstain")
        raise UsageError(
            f"{asked} is about logged predictions, and these are made from the scores. Leave it out, or name "
            f"their column with {argument('prediction')}."
        )
    if request.wide_models and (found := columns.by_alias("model", set(positions.values()))) is not None:
        columns.require_sliced(found, request)

    for at, name in enumerate(request.slices):
        is_role = name in ("fold", "repeat") and name in positions
        positions[f"slice_{at}"] = positions[name] if is_role else columns.named(name, "by")
    if request.time is not None:
        positions[f"slice_{len(request.slices)}"] = columns.named(request.time, "column")
    return Roles(positions, columns.header)


@dataclass(frozen=True)
class _Columns:
    header: tuple[str, ...]
    where: str
    sample: Callable[[], Sequence[object]]

    def named(self, name: str, role: str) -> int:
        found = [at for at, column in enumerate(self.header) if column == name]
        found = found or [at for at, column in enumerate(self.header) if loose(column) == loose(name)]
        if not found:
            close = get_close_matches(name, self.header, n=1)
            guess = f" Did you mean {argument(role, close[0])}?" if close else ""
            raise self._error(f"has no column {name!r}, given as {argument(role)}.{guess}")
        if len(found) > 1:
            raise self._error(f"has {len(found)} columns called {name!r}. Rename all but one.")
        return found[0]

    def by_alias(self, role: str, taken: set[int]) -> int | None:
        for tier in _TIERS[role]:
            found = [at for at, name in enumerate(self.header) if at not in taken and loose(name) in tier]
            if len(found) == 1:
                return found[0]
            if found:
                names = [self.header[at] for at in found]
                fix = f"Choose one, such as {argument(role, names[0])}"
                if len(set(names)) == 1:
                    fix = "Rename all but one"
                raise self._error(
                    f"has more than one column that could be the {role}: {listing(names)}. {fix}."
                )
        return None

    def require_sliced(self, at: int, request: Request) -> None:
        """A model column beside a list of columns would be pooled without a word."""
        name = self.header[at]
        if request.model is AUTO and loose(name) not in map(loose, request.slices):
            raise self._error(
                f"has a model column {name!r}, but a list of columns names the models too. Slice by it with "
                f"{argument('by', {name: 'variant'})}, or pool its rows with {argument('model', None)}."
            )

    def lacks(self, roles: list[str], taken: set[int]) -> InputError:
        free = [name for at, name in enumerate(self.header) if at not in taken and name]
        likely = {role: _likely(role, free) for role in ("prediction", "score")}
        likely["truth"] = _likely("truth", [name for name in free if name not in likely["prediction"]])
        fixes = []
        for role in roles:
            if role == "prediction" and len(likely[role]) > 1:
                fixes.append(f"{argument(role, likely[role][:8])} (one column per model)")
            elif role == "prediction" and not likely[role] and likely["score"]:
                name = likely["score"][0]
                fixes.append(f"{argument('score', name)} (or {argument(role, name)} if it holds labels)")
            else:
                spare = [name for name in free if not any(name in names for names in likely.values())]
                guess = likely[role] or (spare[-len(roles) :][roles.index(role) :] if len(spare) <= 3 else [])
                fixes.append(argument(role, guess[0] if guess else "COLUMN"))
        return self._error(
            f"has no column that is clearly the {' or the '.join(roles)}. Try {' '.join(fixes)}."
        )

    def _error(self, problem: str) -> InputError:
        values = [*self.sample(), *[None] * len(self.header)]
        lines = [
            f"  {name[:60]!r}" + ("" if value is None else f", e.g. {listing([value])}")
            for name, value in zip(self.header[:_MOST_COLUMNS_LISTED], values, strict=False)
        ]
        if len(self.header) > len(lines):
            lines.append(f"  and {len(self.header) - len(lines)} more")
        return InputError("\n".join([f"{self.where} {problem} Its columns are:", *(lines or ["  none"])]))


def _likely(role: str, names: list[str]) -> list[str]:
    return [name for name in names if any(word in loose(name) for word in _NAME_HINTS[role])]
