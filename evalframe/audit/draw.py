"""Counts a log's cases by their answers and scores, and then fetches a sample of each stratum.

Both queries run inside the log's engine. Only counts, and little more than the sample, come back.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import count
from operator import or_
from typing import Any

import polars as pl

from evalframe.audit.allocation import allocated
from evalframe.counts.bins import with_bins
from evalframe.counts.query import Plan
from evalframe.counts.raw import among
from evalframe.counts.refusals import check_values
from evalframe.errors import InputError, UsageError, argument, suggested
from evalframe.options import Request, names_in
from evalframe.rows.engines.protocol import AnyFrame
from evalframe.rows.log import Log, Part
from evalframe.rows.numbers import number
from evalframe.schema.spellings import key_of, stack

MAX_CELLS = 1_000_000
_MOST_MODELS = 4
"""Past so many models, strata say only whether the others agree with the first."""
_BINS_JOINED = 8
_ADDED = ("stratum", "weight")
_HASHES = 2.0**63


def draw(log: Log, request: Request, budget: int, seed: int) -> pl.DataFrame:
    """Draw so many cases of a log that kept its own columns."""
    if taken := [name for name in _ADDED if name in log.roles.header[: log.roles.kept]]:
        raise InputError(
            f"The log has a column {taken[0]!r}, and the audit adds one of that name. Rename it."
        )
    cases = _Cases(log, request, seed)
    cells = cases.cells()
    if cells.is_empty():
        raise InputError("The log has no rows to choose from. Check the export or the filter that made it.")
    cells = allocated(cells, budget, cases.is_confidence)
    # A few more than are needed are fetched, of which those with the smallest random numbers stay.
    labels = pl.col("labels")
    chances = cells.select(
        "cell", "stratum", "rows", labels, limit=(labels + 7 * labels.sqrt() + 20) / pl.col("rows") * _HASHES
    )
    found = cases.under(chances.select("cell", "limit")).join(chances.drop("limit"), "cell")
    found = found.filter(pl.col("random").rank("ordinal").over("stratum") <= labels)
    found = found.with_columns(
        weight=pl.col("rows") / pl.len().over("stratum"), order=pl.col("random").hash(seed)
    )
    rows = cases.rows_of(found).sort("order", maintain_order=True)
    return rows.select(pl.selectors.starts_with("=").name.map(lambda name: name[1:]), *_ADDED)


class _Cases:
    """A log as one row for each case, with the models' answers, a bin of scores and a random number."""

    def __init__(self, log: Log, request: Request, seed: int) -> None:
        self._log, self._request, self._seed, self._engine = log, request, seed, log.engine
        plan = self._plan(log.parts[0])
        self.is_confidence = plan.settings.score == "classes"
        self._is_cut = plan.settings.prediction == "cut"
        self._strata, self._models = plan.settings.strata_keys, list(request.wide_models) or [""]
        if "model" in plan.schema:
            names = log.collect(lambda ns, frame: frame.select(ns.col("model").cast(ns.String)).unique())
            self._models = names["model"].drop_nulls().unique().sort().to_list() or [""]
        self._has_models = "model" in plan.schema and len(self._models) > 1
        if self._has_models and "id" not in plan.schema:
            raise UsageError(
                f"The log has several models, which must get the same cases. Name the column that identifies "
                f"a case with {argument('id')}, or take each row as a case with {suggested('model', None)}."
            )
        self._is_long = self._has_models or {"repeat", "id"} <= set(plan.schema)
        """Whether a case has several rows."""
        self._answers = [f"answer_{at}" for at in range(min(len(self._models), _MOST_MODELS))]
        self._keys = [*self._strata, *self._answers, "differs", "bin"]

    def _plan(self, part: Part) -> Plan:
        return Plan(part.engine.ns, self._request, part.roles, part.frame.collect_schema())

    def cells(self) -> pl.DataFrame:
        """Count the cases in each cell, as `allocated` takes them."""
        ns = self._engine.ns

        def counted(cases: AnyFrame) -> AnyFrame:
            checks = [
                ns.col(name).max() for name in cases.collect_schema().names() if name.startswith("refused_")
            ]
            sums = ns.len().alias("n"), ns.col("score").min(), ns.col("score").max().alias("high")
            return cases.group_by(self._keys).agg(*sums, *checks)

        cells = stack([*self._collected(lambda cases: self._with_cell(counted(cases)).head(MAX_CELLS + 1))])
        check_values(self._plan(self._log.parts[0]), cells)
        if cells["cell"].n_unique() > MAX_CELLS:
            raise InputError(
                f"The answers and strata have more than {MAX_CELLS:,} combinations, the limit. Check that "
                f"{argument('prediction')} and {argument('strata')} name no id or score."
            )
        is_uncut = (
            self._is_cut
            and self._request.threshold is None
            and ((cells["score"] < 0) | (cells["high"] > 1)).any()
        )
        cells = cells.group_by("cell", *self._keys).agg(pl.col("n").cast(pl.Int64).sum())
        groups = cells.select(self._keys[:-1]).unique()
        words = [self._words(row, is_uncut) for row in groups.iter_rows(named=True)]
        schema = {"group": pl.String, "answers": pl.String, "disputed": pl.Boolean}
        groups = groups.hstack(pl.DataFrame(words, schema, orient="row"))
        return cells.join(groups, self._keys[:-1], nulls_equal=True)

    def _words(self, cell: dict[str, Any], is_uncut: bool) -> tuple[str, str, bool]:
        """Name a cell's group and its answers, and say whether the models disagree."""
        keys = [] if is_uncut else [key_of(cell[name]) for name in self._answers]
        named = [
            f"{model}={key}" if len(keys) > 1 else str(key)
            for model, key in zip(self._models, keys, strict=False)
        ]
        differs = bool(keys and cell["differs"])
        answers = ", ".join(named + ["others differ"] * differs) or "all"
        columns = zip(names_in(self._request.strata), self._strata, strict=True)
        group = ", ".join([answers, *(f"{name}={key_of(cell[key])}" for name, key in columns)])
        return group, answers, differs or len(set(keys)) > 1

    def under(self, limits: pl.DataFrame) -> pl.DataFrame:
        """Fetch the cases whose random number is under the limit of their cell."""
        engine, ns = self._engine, self._engine.ns

        def chosen(cases: AnyFrame) -> AnyFrame:
            return engine.left_join(self._with_cell(cases), limits, "cell").filter(
                ns.col("random") < ns.col("limit")
            )

        return stack([*self._collected(chosen)]).select("cell", "random", pl.selectors.starts_with("="))

    def rows_of(self, cases: pl.DataFrame) -> pl.DataFrame:
        """The log's rows of some cases. A long log has one for each model and repeat."""
        if not self._is_long:
            return cases
        engine, wanted = self._engine, cases.select("random", is_wanted=True)

        def fetched(part: Part) -> list[pl.DataFrame]:
            rows = engine.left_join(self._rows(part, 0), wanted, "random").filter(engine.ns.col("is_wanted"))
            return [_named(part, engine.collect(rows))]

        rows = stack([*self._log.attempted(fetched)])
        rows = rows.sort(among(rows, "model", "repeat").columns).select(
            "random", pl.selectors.starts_with("=")
        )
        return rows.join(cases, "random", maintain_order="left")

    def _collected(self, query: Callable[[AnyFrame], AnyFrame]) -> Iterator[pl.DataFrame]:
        """Run a query on the cases: a part at a time or, if a case has several rows, on all at once."""
        engine, numbers = self._engine, count()
        if self._is_long:
            sides = self._log.attempted(lambda part: [self._rows(part, 0)])
            yield engine.collect(query(self._binned(self._pivoted([*sides]))))
            return
        yield from self._log.attempted(
            lambda part: [_named(part, engine.collect(query(self._binned(self._rows(part, next(numbers))))))]
        )

    def _rows(self, part: Part, number_of_part: int) -> AnyFrame:
        """Add each model's answer as text, the top score, and a random number that rows of an id share."""
        engine, ns, plan, frame = self._engine, self._engine.ns, self._plan(part), part.frame
        if self._is_long:
            frame = frame.with_columns(random=engine.as_text(ns.col("id"), plan.schema["id"]))
        else:
            frame = engine.with_row_index(frame, "random")
        salts = (engine.sql(str(each)) for each in (self._seed, number_of_part))
        frame = engine.with_native(frame, {"random": engine.hash([engine.column("random"), *salts])})
        scores = [number(ns, role) for role in part.roles.numbered("score")] or [ns.lit(None, ns.Float64)]
        frame = frame.with_columns(top=ns.max_horizontal(*scores, scores[0]))
        frame = frame.with_columns(
            **{f"answer_{at}": plan.answer(own) for at, own in enumerate(plan.model_columns)}
        )
        schema, texts = (
            frame.collect_schema(),
            [*self._strata, *(f"answer_{at}" for at in range(len(plan.model_columns)))],
        )
        return frame.with_columns(
            **{name: engine.as_text(ns.col(name), schema[name]) for name in texts},
            **{name: each for own in plan.model_columns for name, each in plan.refused(own).items()},
            score=ns.col("top"),
        )

    def _pivoted(self, sides: Sequence[AnyFrame]) -> AnyFrame:
        """Put the rows of each id side by side."""
        ns = self._engine.ns
        shared = [
            "score",
            *self._strata,
            *(name for name in sides[0].collect_schema().names() if name.startswith("refused_")),
        ]
        model, answer = ns.col("model").cast(ns.String), ns.col("answer_0")
        answers = {
            f"answer_{at}": ns.when(model == ns.lit(name)).then(answer)
            if self._has_models
            else ns.col(f"answer_{at}")
            for at, name in enumerate(self._models)
        }
        rows = self._engine.concat([each.select("random", *shared, **answers) for each in sides])
        return rows.group_by("random").agg(*(ns.col(name).max() for name in (*shared, *answers)))

    def _binned(self, cases: AnyFrame) -> AnyFrame:
        ns, first = self._engine.ns, self._engine.ns.col("answer_0")
        others = [
            (ns.col(f"answer_{at}") != first).fill_null(True) for at in range(_MOST_MODELS, len(self._models))
        ]
        binned = ns.when(~ns.col("score").is_null()).then(ns.col("bin") // _BINS_JOINED)
        return with_bins(ns, cases).with_columns(bin=binned, differs=reduce(or_, others, ns.lit(False)))

    def _with_cell(self, cases: AnyFrame) -> AnyFrame:
        """Add one hash of the keys. A blank is spelled out, since Spark's hash would skip it."""
        engine, ns = self._engine, self._engine.ns
        texts = [ns.col(key).cast(ns.String).fill_null("\1") for key in self._keys]
        cases = cases.with_columns(cell=ns.concat_str(texts, separator="\2"))
        return engine.with_native(cases, {"cell": engine.hash([engine.column("cell")])})


def _named(part: Part, table: pl.DataFrame) -> pl.DataFrame:
    """Give the source's own columns their names, after a mark that keeps them apart from ours."""
    names: dict[str, str] = {}
    for at, name in enumerate(part.roles.header[: part.roles.kept]):
        if f"kept_{at}" in table:
            names[f"kept_{at}"] = f"={name}_{at}" if f"={name}" in names.values() else f"={name}"
    # A source for each model has its name in no column.
    if (
        "model" in table
        and part.roles.source("model")[0] >= part.roles.kept
        and "=model" not in names.values()
    ):
        table = table.with_columns(pl.col("model").alias("=model"))
    return table.rename(names)
