"""Matches a table's header to the request, which gives each role its column."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from evalframe.errors import InputError, UsageError, argument, is_redacted, listing, suggested
from evalframe.options import AUTO, ONE_COLUMN_ROLES, Request, names_in
from evalframe.schema import advice, nested
from evalframe.schema.names import ALIASES, CLUSTERS, TIERS, loose
from evalframe.schema.roles import FLAG_STEMS, REPEAT_IN_FOLD, Head, Roles

_PATH_ROWS = 1000


def assign(request: Request, header: Sequence[str], where: str, sample: Head) -> Roles:
    """Find the column of each role in a log's header, or refuse the log with advice."""
    columns, is_joined = _RoleMatcher(request, header, where, sample), request.truth_from is not None
    named = {role: name for role in ONE_COLUMN_ROLES if isinstance(name := getattr(request, role), str)}
    answers = (
        [] if isinstance(request.prediction, Mapping) else names_in(request.correct or request.prediction)
    )
    for stem, names in (("prediction", answers), ("score", request.score_columns)):
        named |= {f"{stem}_{at}": name for at, name in enumerate(names)}
    sought = [role for role in ALIASES if getattr(request, role) is AUTO]
    if request.wide_models:
        sought = [role for role in sought if role not in ("model", "prediction")]
    if request.correct:
        sought = [role for role in sought if role != "prediction"]
    if is_joined or not request.reads_truth:
        named.pop("truth", None)
        sought = [role for role in sought if role != "truth"]
    # An estimate needs every column on the unlabelled rows too.
    may_borrow = is_joined and not request.estimates
    for role, name in named.items():
        columns.take(role, name, may_borrow=may_borrow and role != "id")
    columns.take_flags("prediction_0", request.prediction)
    if not is_joined and request.reads_truth:
        columns.take_flags("truth", request.truth)
    for name, answer in columns.answers_that_are_truths():
        raise UsageError(f"{name!r} is given as both truth and {answer}. Name two columns.")
    columns.seek(sought, needed=["truth", *(["prediction"] if request.score is None else [])])
    _check_predictions(request, columns)
    has_repeat_in_fold = "repeat" in sought and _finds_repeat_in_fold(columns)

    for at, name in enumerate(request.slices):
        if name in ("fold", "repeat") and name in columns.positions:
            columns.positions[f"slice_{at}"] = columns.positions[name]
        else:
            columns.take(f"slice_{at}", name, may_borrow=may_borrow)
    for at, name in enumerate(names_in(request.strata)):
        columns.take(f"strata_{at}", name, may_borrow=may_borrow)
    for at, name in enumerate(request.explored):
        columns.take(f"explore_{at}", name, may_borrow=may_borrow)
        _check_explorable(columns, f"explore_{at}")
    if request.job_time is not None:
        columns.take(f"slice_{len(request.slices)}", request.job_time, given_as="column")
    if request.time is not None:
        columns.take("period", request.time, given_as="time")
    columns.seek_cluster()
    vectors = _labels_of_vectors(request, columns)
    columns.positions |= {f"score_{at}": columns.positions["score_0"] for at in range(len(vectors))}
    labels = vectors or (tuple(map(str, request.score)) if isinstance(request.score, Mapping) else ())
    return columns.roles(
        score_labels=labels,
        has_vectors=bool(vectors),
        has_repeat_in_fold=has_repeat_in_fold,
        kept=len(header) * request.keeps_columns,
    )


def assign_truths(
    request: Request, borrowed: dict[str, str], header: Sequence[str], where: str, sample: Head
) -> Roles:
    """Find the roles in the header of `truth_from`, including the `borrowed` ones that the log lacks."""
    columns = _RoleMatcher(request, header, where, sample)
    for role, name in {"id": request.id, "truth": request.truth, "time": request.truth_time}.items():
        if isinstance(name, str):
            columns.take(role, name, given_as="truth_time" if role == "time" else None)
    for role, name in borrowed.items():
        columns.take(role, name, also_lacking="Nor has the log. ")
    columns.take_flags("truth", request.truth)
    for name, answer in columns.answers_that_are_truths():
        raise InputError(
            f"The log has no column {name!r}, given as {argument(answer)}, and in the truth table that is "
            "the truth itself. Name one of the log's own."
        )
    columns.seek(["truth"] if request.truth is AUTO else [], needed=["truth"])
    columns.seek_cluster()
    return columns.roles()


def _check_predictions(request: Request, columns: "_RoleMatcher") -> None:
    is_logged = "prediction_0" in columns.positions or "prediction_0" in columns.borrowed
    if is_logged and not isinstance(request.threshold, Mapping | None):
        name = columns.borrowed.get("prediction_0") or columns.header[columns.positions["prediction_0"]]
        raise InputError(
            f"{argument('threshold')} would overrule the logged predictions in {name!r}. To cut the scores "
            f"instead, add {suggested('prediction', None)}."
        )
    if not is_logged and (request.abstentions or request.missing == "abstain"):
        raise UsageError(
            f"An abstention is a logged prediction, and these are made from the scores. Leave out "
            f"{argument('abstain' if request.abstentions else 'missing')}, or name the predictions with "
            f"{argument('prediction')}."
        )
    if request.wide_models and request.model is AUTO:
        for name in (columns.header[at] for at in columns.by_alias("model")):
            if loose(name) not in map(loose, request.slices):
                raise columns.error(
                    f"has a model column {name!r}, but a list of columns names the models too. Slice by it "
                    f"with {suggested('by', request.with_slice(name))} (or pool its rows with "
                    f"{suggested('model', None)})."
                )


def _check_explorable(columns: "_RoleMatcher", role: str) -> None:
    at = columns.positions.get(role)
    for other in columns.positions:
        if (
            other.startswith(("prediction", "answerflag", "score", "model"))
            and columns.positions[other] == at
        ):
            raise UsageError(
                f"{columns.header[at]!r} is the {other.partition('_')[0]}, so errors gather in some of its "
                f"values by definition. Take it out of {argument('explore')}."
            )


def _finds_repeat_in_fold(columns: "_RoleMatcher") -> bool:
    at = columns.positions.get("fold")
    if at is None or "repeat" in columns.positions or loose(columns.header[at]) != "resample":
        return False
    values = [str(value).strip() for value in columns.column(at).values]
    if is_found := bool(values) and all(re.match(REPEAT_IN_FOLD, value) for value in values):
        columns.positions["repeat"] = at
    return is_found


def _labels_of_vectors(request: Request, columns: "_RoleMatcher") -> tuple[str, ...]:
    """Return the class of each item if the one score column holds vectors, and otherwise nothing."""
    roles = [role for role in columns.positions if role.startswith("score")]
    scores = {role: columns.column(columns.positions[role], rows=10) for role in roles}
    for role, column in scores.items():
        if column.width == 1:
            columns.take(role, f"{column.name}.0")
    vectors = [column for column in scores.values() if column.width > 1]
    if not vectors or isinstance(request.score, Mapping):
        return ()
    column, width = vectors[0], vectors[0].width
    if request.wide_models:
        raise UsageError(
            f"Column {column.name!r} holds vectors, so it cannot be one of a list of scores. Give each model "
            'its own source, as in {"old": old_log, "new": new_log}.'
        )
    labels = tuple(map(str, request.labels or ()))
    if len(labels) != width:
        truth = columns.column(columns.positions["truth"]) if "truth" in columns.positions else None
        guess = advice.for_vectors(truth, width)
        raise InputError(
            f"Column {column.name!r} holds {width:,} scores a row, and "
            f"{len(labels) or 'no'} labels were given. Name the class of each, in the model's own order, "
            f"with {guess or argument('labels')}."
        )
    return labels


class _RoleMatcher:
    """Holds a header while its columns are given their roles, one at a time."""

    def __init__(self, request: Request, header: Sequence[str], where: str, sample: Head) -> None:
        self._request, self._where, self._sample, self._width = request, where, sample, len(header)
        self.header = list(header)
        self.positions: dict[str, int] = {}
        self.borrowed: dict[str, str] = {}
        self._paths: dict[int, tuple[int, nested.Steps]] = {}
        self._flagged: dict[str, tuple[str, ...]] = {}
        self._exact: dict[str, list[int]] = {}
        self._loose: dict[str, list[int]] = {}
        for at, name in enumerate(header):
            self._exact.setdefault(name, []).append(at)
            self._loose.setdefault(loose(name), []).append(at)

    def roles(self, **others: Any) -> Roles:
        """Return the finished `Roles`, with any other fields that are given."""
        labelled = [role for role in self.positions if role == "truth" or role.startswith("prediction_")]
        tagged = dict.fromkeys(labelled if self._request.separator else (), ()) | self._flagged
        declared = tuple(map(str, self._request.labels or ()))
        return Roles(
            self.positions,
            tuple(self.header),
            self._paths,
            borrowed=self.borrowed,
            tagged=tagged,
            separator=self._request.separator,
            declared=declared,
            has_found_cluster=self._request.cluster is AUTO and "cluster" in self.positions,
            **others,
        )

    def take_flags(self, role: str, columns: object) -> None:
        """Take a column for each label, if `columns` maps labels to columns. The role points to the first."""
        if isinstance(columns, Mapping):
            given_as = role.partition("_")[0]
            for at, name in enumerate(columns.values()):
                self.take(f"{FLAG_STEMS[given_as]}_{at}", name, given_as=given_as)
            self.positions[role] = self.positions[f"{FLAG_STEMS[given_as]}_0"]
            self._flagged[role] = tuple(map(str, columns))

    def answers_that_are_truths(self) -> list[tuple[str, str]]:
        """List each truth column that is also a prediction or a score, with the argument that made it one."""
        truths = {at for role, at in self.positions.items() if role.startswith("truth")}
        return [
            (self.header[at], "score" if role.startswith("score") else "prediction")
            for role, at in self.positions.items()
            if at in truths and role.startswith(("prediction", "answerflag", "score"))
        ]

    def _find(self, name: str) -> list[int]:
        return self._exact.get(name) or self._loose.get(loose(name), [])

    def take(
        self,
        role: str,
        name: str,
        may_borrow: bool = False,
        given_as: str | None = None,
        also_lacking: str = "",
    ) -> None:
        """Give a role the column or path of this name. With `may_borrow`, `truth_from` may supply it."""
        found = self._find(name) or self._find_path(name)
        if len(found) > 1:
            raise self.error(f"has {len(found)} columns called {name!r}. Rename all but one.")
        if found:
            self.positions[role] = found[0]
        elif may_borrow:
            self.borrowed[role] = name
        else:
            renamed = {"slice": "by", "prediction": "correct" if self._request.correct else "prediction"}
            given_as = given_as or renamed.get(stem := role.partition("_")[0], stem)
            guess = (
                self._respelled(given_as, name) if self._request.truth_from is None or role != "id" else ""
            )
            raise self.error(
                f"has no column {name!r}, given as {argument(given_as)}. {also_lacking}{guess}".strip()
            )

    def _respelled(self, given_as: str, name: str) -> str:
        free = [
            each.name
            for each in self._described
            if each.name not in {self.header[at] for at in self.positions.values()}
        ]
        if len(close := [each for each in free if advice.is_typo(name, each)]) != 1:
            return ""
        value = getattr(self._request, given_as, name)
        if given_as == "explore":
            value = {
                close[0] if old == name else old: list(edges or ())
                for old, edges in self._request.explored.items()
            }
            value = value if any(value.values()) else list(value)
        elif given_as == "by" and isinstance(value, Mapping):
            value = {
                close[0] if old == name else old: close[0] if new == name else new
                for old, new in value.items()
            }
        elif isinstance(value, Mapping):
            value = {str(label): close[0] if old == name else old for label, old in value.items()}
        else:
            value = (
                close[0] if isinstance(value, str) else [close[0] if old == name else old for old in value]
            )
        return f"Did you mean {suggested(given_as, value)}?"

    def _find_path(self, name: str) -> list[int]:
        """Resolve a dotted path on the first rows, and give it a position at the end of the header."""
        parts = name.split(".")
        for count in range(len(parts) - 1, 0, -1):
            for at in [at for at in self._find(".".join(parts[:count])) if at < self._width][:1]:
                ways = (
                    nested.steps_into(row[at], parts[count:])
                    for row in self._sample(_PATH_ROWS)
                    if at < len(row)
                )
                if steps := next(filter(None, ways), None):
                    self._paths[len(self.header)], self._exact[name] = (at, steps), [len(self.header)]
                    self.header.append(name)
                    return self._exact[name]
        return []

    def _values(self, source: tuple[int, nested.Steps], rows: int) -> list[Any]:
        at, steps = source
        return nested.found_at([row[at] for row in self._sample(rows) if at < len(row)], steps)

    def column(self, at: int, rows: int = advice.SAMPLE_ROWS) -> advice.ColumnSample:
        """Sample the column or path at a position."""
        return advice.ColumnSample(self.header[at], self._values(self._paths.get(at, (at, ())), rows))

    def by_alias(self, role: str) -> list[int]:
        """List the free columns that have a usual name for the role, from the first tier that has any."""
        taken = set(self.positions.values())
        tiers = (
            [at for name in tier for at in self._loose.get(name, ()) if at not in taken]
            for tier in TIERS[role]
        )
        return sorted(next(filter(None, tiers), []))

    def seek_cluster(self) -> None:
        """Take a column that is named like a cluster. Ties go by name, so column order does not matter."""
        taken = set(self.positions.values())
        free = sorted((name, own[0]) for name, own in self._loose.items() if own[0] not in taken)
        for tier in CLUSTERS if self._request.cluster is AUTO else ():
            for at in (at for name, at in free if tier.fullmatch(name)):
                self.positions["cluster"] = at
                return

    def seek(self, roles: list[str], needed: list[str]) -> None:
        """Find roles by their usual names, and raise one error for all that are missing or ambiguous."""
        lacking, problems = [], []
        for role in roles:
            names = [self.header[at] for at in self.by_alias(role)]
            if len(set(names)) < len(names):
                raise self.error(
                    f"has {len(names)} columns that could be the {role}: {listing(names)}. Rename all but "
                    "one."
                )
            if names:
                self.positions["prediction_0" if role == "prediction" else role] = self.by_alias(role)[0]
            elif role in needed:
                lacking.append(role)
            if len(names) > 1:
                problems.append(
                    f"has more than one column that could be the {role}: {listing(names)}. Choose with "
                    f"{argument(role)}."
                )
        if lacking:
            problems.append(
                f"has no column that is clearly the {' or the '.join(lacking)}. {self._advice(lacking)}"
            )
        if problems:
            raise self.error(" It ".join(problems))

    def _advice(self, lacking: list[str]) -> str:
        known = {
            role.removesuffix("_0"): self.column(at)
            for role, at in self.positions.items()
            if role in ("truth", "prediction_0", "score_0")
        }
        taken = {self.header[at] for at in self.positions.values()} | {""}
        free = [each for each in self._described if each.name not in taken]
        call = None if is_redacted() else advice.the_call(lacking, free, known, self._request.positive)
        return f"Try {call}." if call else advice.questions(lacking, self._request.truth_from is not None)

    @cached_property
    def _described(self) -> list[advice.ColumnSample]:
        return advice.columns_in(self.header[: self._width], self._sample(advice.SAMPLE_ROWS))

    def error(self, problem: str) -> InputError:
        """Return an error that names the source and, unless values must stay private, lists its columns."""
        if is_redacted():
            # A file that lacks its header has a row in its place.
            return InputError(f"{self._where} {problem}")
        return InputError(f"{self._where} {problem} {advice.described(self._described, self._width)}")
