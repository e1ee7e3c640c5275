"""Pairs models by id on one machine. A row is kept as the key of its id and the number of its cell."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from evalframe.counts import pairing, raw, sketches
from evalframe.counts.fast.codes import Array, codes_of
from evalframe.counts.fast.ids import Ids, OtherKeysError, model_of
from evalframe.counts.fast.numbering import Numbering, grouped, looked_up
from evalframe.counts.pile import Pile
from evalframe.counts.query import ModelColumns, Plan
from evalframe.counts.raw import MASSES, add_up, among
from evalframe.schema.spellings import clean, may_repeat, stack
from evalframe.utils.parallel import in_parallel
from evalframe.utils.sorting import argsort

_SHARE_ROWS = 1 << 20
"""Examples are paired a share at a time, since small arrays sort within the processor's cache."""
_MOST_SHARES = 256


class Answers(NamedTuple):
    """What the models answered in one piece of a log."""

    cells: pl.DataFrame
    """The keys, the truth and the prediction of each cell."""
    rows: dict[str, pl.DataFrame]
    """For each model, the rows that count: their `key`, the number of their `cell`, masses and scores."""


def answers_in(plan: Plan, columns: ModelColumns, rows: pl.DataFrame, numbering: Numbering) -> Answers:
    """Reduce a piece's rows to what pairing needs, split by model."""
    cells = numbering.legend
    model = model_of(columns, cells.schema)
    owners = codes_of(cells.select(pl.when(pl.col("gap").is_null()).then(model)).to_series())
    rows = among(rows, "key", *MASSES, *_scores_in(rows)).hstack([pl.Series("cell", numbering.numbers)])
    found: dict[str, pl.DataFrame] = {}
    for owner, own in _split(rows, looked_up(owners.numbers, numbering.numbers)).items():
        if name := clean(owners.legend.item(owner, 0) or ""):
            found[name] = found[name].vstack(own) if name in found else own
    plain = pl.selectors.float().fill_nan(None), pl.selectors.enum().cast(pl.String)
    return Answers(cells[*plan.keys, "truth", "prediction"].with_columns(plain), found)


class Examples:
    """Keeps every model's answers until the log has been read, and then aligns them by id."""

    def __init__(self, ids: Ids, with_scores: bool) -> None:
        self._ids, self._with_scores, self._scores = ids, with_scores, 0
        self._pieces: list[Answers] = []
        self._models: set[str] = set()

    def keep(self, answers: Answers) -> None:
        """Keep one piece's answers, and give up all scores once there are too many."""
        self._pieces.append(answers)
        self._models.update(answers.rows)
        pairing.check_model_count(self._models)
        for rows in answers.rows.values():
            self._ids.make_room(rows.height)
            self._scores += rows.height * len(_scores_in(rows))
        if self._scores > raw.MAX_JOINT_SCORES or not self._with_scores:
            for piece in self._pieces if self._with_scores else [answers]:
                for model, rows in piece.rows.items():
                    piece.rows[model] = among(rows, "key", "cell", *MASSES)
            self._with_scores = False

    def joint(self, plan: Plan, are_scores_tied: bool) -> pl.DataFrame | None:
        """Build the joint table, or give None unless there are several models."""
        if not (models := sorted(self._models)):
            return None
        cells = stack([piece.cells for piece in self._pieces])
        answers = Numbering.of(cells, cells.columns)
        pile = Pile(lambda table: table) if self._with_scores else Pile()
        for table in self._paired(plan, models, self._by_model(models, answers.numbers)):
            pile.add(table)
        if len(models) < 2:
            return None
        # The few distinct ways of answering are checked and named, and not each example.
        examples = pile.total()
        own = among(examples, *MASSES, *_scores_in(examples))
        ways = Numbering.of(examples, [name for name in examples.columns if name not in own])
        named = pairing.finished(_spelled_out(ways.legend, answers.legend, plan, len(models)), plan, models)
        joint = named[pl.Series(ways.numbers)].hstack(pairing.named(own, models))
        is_distinct = self._with_scores and not (are_scores_tied or raw.has_too_many_scores(joint))
        return joint if is_distinct else add_up(joint)

    def _by_model(self, models: Sequence[str], numbers: Array) -> list[list[pl.DataFrame]]:
        """Hand over each model's rows, with `numbers` in place of those that each piece gave its cells."""
        found: dict[str, list[pl.DataFrame]] = {model: [] for model in models}
        start = 0
        for cells, by_model in self._pieces:
            own, start = numbers[start : start + cells.height], start + cells.height
            while by_model:
                model, rows = by_model.popitem()
                found[model].append(
                    rows.with_columns(cell=pl.Series(looked_up(own, rows["cell"].to_numpy())))
                )
        return list(found.values())

    def _paired(
        self, plan: Plan, models: Sequence[str], sides: list[list[pl.DataFrame]]
    ) -> Iterator[pl.DataFrame]:
        keys = [[rows["key"] for rows in side] for side in sides]
        first = pl.concat(keys[0], rechunk=True)
        if all(list(in_parallel(partial(_is_made_of, first), keys[1:]))):
            self._ids.sketches = dict.fromkeys(models, sketches.of_keys(first))
            if may_repeat(first.to_frame()):
                self._check_unique(plan, np.sort(first.to_numpy()))
            tables = list(in_parallel(_without_keys, sides))
            size = len(first) if self._with_scores else _SHARE_ROWS
            return in_parallel(
                self._side_by_side, zip(*(each.iter_slices(size) for each in tables), strict=True)
            )
        self._ids.sketches = dict(
            zip(models, in_parallel(sketches.of_keys, map(pl.concat, keys)), strict=True)
        )
        count = min(sum(len(each) for pieces in keys for each in pieces) // _SHARE_ROWS + 1, _MOST_SHARES)
        del first, keys
        shares = zip(*(_dealt(side, count) for side in sides), strict=True)
        return in_parallel(lambda share: self._side_by_side(self._aligned(plan, share)), shares)

    def _aligned(self, plan: Plan, sides: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
        """Put each model's rows in one order, with nulls for an example that it lacks."""
        keys = [side["key"].to_numpy() for side in sides]
        orders = list(map(argsort, keys))
        keys = list(map(np.take, keys, orders))
        for each in keys:
            self._check_unique(plan, each)
        indices = [pl.Series(order).cast(pl.UInt32) for order in orders]
        if not all(np.array_equal(keys[0], each) for each in keys[1:]):
            every = np.sort(np.concatenate(keys))
            every = every[np.append(True, every[1:] != every[:-1])]
            indices = [
                own.clear(len(every)).scatter(np.searchsorted(every, each), own)
                for each, own in zip(keys, indices, strict=True)
            ]
        return [_without_keys([side])[own] for side, own in zip(sides, indices, strict=True)]

    def _check_unique(self, plan: Plan, ascending: Array) -> None:
        if len(repeated := ascending[1:][ascending[1:] == ascending[:-1]]):
            self._ids.check(plan, pl.Series(repeated[:1]))
            raise OtherKeysError

    def _side_by_side(self, sides: Sequence[pl.DataFrame]) -> pl.DataFrame:
        """Join each model's `cell` and scores, with the masses and whether the models differ on them."""
        table = pl.DataFrame(
            column.alias(f"cell_{at}" if column.name == "cell" else column.name.replace("_", f"_{at}_"))
            for at, side in enumerate(sides)
            for column in side
            if column.name not in MASSES
        )
        for name in among(sides[0], *MASSES).columns:
            own = [side[name].alias(str(at)) for at, side in enumerate(sides)]
            differs = pl.min_horizontal(own) != pl.max_horizontal(own)
            table = table.with_columns(pl.coalesce(own).alias(name), differs.alias(f"differs_{name}"))
        if self._with_scores:
            return table if "n" in table else table.with_columns(n=pl.lit(1, pl.Int64))
        return grouped(table, [name for name in table.columns if name not in MASSES])


def _is_made_of(keys: pl.Series, pieces: Sequence[pl.Series]) -> bool:
    """Whether some pieces have the same keys in the same order. Joining them first would copy them."""
    ends = [*accumulate(map(len, pieces))]
    return ends[-1] == len(keys) and all(
        np.array_equal(own, each.to_numpy())
        for own, each in zip(np.split(keys.to_numpy(), ends[:-1]), pieces, strict=True)
    )


def _without_keys(pieces: Sequence[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat(pieces)
    return among(rows, "cell", *MASSES, *_scores_in(rows)).rechunk()


def _dealt(pieces: list[pl.DataFrame], count: int) -> list[pl.DataFrame]:
    """Partition one model's rows by their key. It empties `pieces`, so that rows are never held twice."""

    def taken() -> Iterator[pl.DataFrame]:
        while pieces:
            rows = pieces.pop()
            while pieces and rows.height < _SHARE_ROWS:
                rows = rows.vstack(pieces.pop())
            yield rows

    def deal(rows: pl.DataFrame) -> dict[int, pl.DataFrame]:
        return _split(rows, (rows["key"].hash() % count).cast(pl.UInt8).to_numpy())

    empty = pl.DataFrame(schema=pieces[0].schema)
    hands = list(in_parallel(deal, taken()))
    return [pl.concat(hand.get(share, empty) for hand in hands) for share in range(count)]


def _split(rows: pl.DataFrame, parts: Array) -> dict[int, pl.DataFrame]:
    """Split rows by the number of their part, keeping their order."""
    if not (parts[1:] >= parts[:-1]).all():
        order = np.argsort(parts, kind="stable")
        rows, parts = rows.rechunk()[order], parts.take(order)
    edges = [0, *(np.flatnonzero(parts[1:] != parts[:-1]) + 1).tolist(), len(parts)]
    return {int(parts[start]): rows[start:end] for start, end in pairwise(edges) if start < end}


def _scores_in(rows: pl.DataFrame) -> list[str]:
    return [name for name in rows.columns if name.startswith("score_")]


def _spelled_out(ways: pl.DataFrame, answers: pl.DataFrame, plan: Plan, models: int) -> pl.DataFrame:
    """Turn the numbers of each model's cell into the columns that `pairing.finished` takes."""
    cells = [ways[f"cell_{at}"] for at in range(models)]
    columns = {
        f"{name}_{at}": answers[name].gather(cell)
        for name in ("truth", "prediction")
        for at, cell in enumerate(cells)
    }
    first = ways.select(pl.coalesce(cell.name for cell in cells)).to_series()
    for key in plan.keys:
        columns[key] = answers[key].gather(first)
        others = (answers[key].gather(cell.fill_null(first)).ne_missing(columns[key]) for cell in cells)
        columns[f"differs_{key}"] = pl.select(pl.any_horizontal(others)).to_series()
    return pl.DataFrame(columns).hstack(ways.select(pl.selectors.starts_with("differs_")))
