"""Counts are saved as a zip of a versioned JSON manifest and Parquet tables, with no pickle and no metric.

Older formats are migrated as they are read, so no other module needs to know of them.
"""

import io
import json
import zipfile
import zlib
from dataclasses import asdict, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import polars as pl

from evalframe.counts import bins
from evalframe.counts.discretizers import Discretizer
from evalframe.counts.logits import has_other_than_probabilities
from evalframe.counts.raw import Origin, RawCounts, add_up, score_columns
from evalframe.counts.settings import Settings
from evalframe.counts.shuffle import Shuffle
from evalframe.doubts import Doubt
from evalframe.errors import InputError
from evalframe.sources import outputs, stores
from evalframe.sources.exclusions import Exclusion
from evalframe.sources.limits import is_swollen
from evalframe.sources.outputs import Destination
from evalframe.version import __version__

FORMAT = 3
MAX_UNPACKED_BYTES = 16 << 30
_MAX_MANIFEST_BYTES = 64 << 20
_ANY_SIZE_ROWS, _MOST_ROWS_A_BYTE = 10_000_000, 100
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
    OSError,
)


def _from_format_1(manifest: dict[str, Any], tables: dict[str, pl.DataFrame]) -> None:
    """Add what format 2 introduced: settings for clusters and abstentions, and dropped rows' truth."""
    manifest["settings"] |= {"cluster": False, "abstain": [], "missing": None, "buckets": False}
    if "dropped" in tables:
        tables["dropped"] = tables["dropped"].with_columns(
            truth=pl.lit(None, tables["cells"].schema["truth"])
        )


def _from_format_2(manifest: dict[str, Any], tables: dict[str, pl.DataFrame]) -> None:
    """Add the doubts and exclusions that format 3 introduced, and rename the tables of slices."""
    origin, doubts = manifest["origin"], []
    if column := origin["hints"].pop("cluster", None):
        doubts.append({"code": "unused_clusters", "names": [column]})
    settings = Settings(**manifest["settings"])
    if has_other_than_probabilities(
        RawCounts(settings, Origin(), tables["cells"], scores=tables.get("scores"))
    ):
        doubts.append({"code": "unnormalized_scores", "names": []})
    origin.pop("predates_clusters", None)
    origin |= {"doubts": doubts, "exclusions": []}
    manifest["discretizers"] = manifest.get("facets", [])
    if "tiles" in tables:
        tables["slice_counts"] = tables.pop("tiles")


_MIGRATIONS = {1: _from_format_1, 2: _from_format_2}
"""Each brings a manifest and its tables from its format to the next."""


def to_bytes(counts: RawCounts, shuffle: Shuffle | None = None) -> bytes:
    """Serialize counts in the current format. With `shuffle`, the buckets of clusters are renumbered."""
    tables = counts.tables
    if counts.scores is not None and counts.settings.score_bins:
        # Merged shards each bring their own copy of a bin.
        flat = bins.flatten(counts.scores)
        tables["scores"] = bins.nest(bins.add_up_scores(flat.with_columns(bins.bins_of(flat["score"]))))
    if counts.joint is not None and score_columns(counts.joint):
        # Paired scores may still lie in the order of their ids.
        tables["joint"] = add_up(counts.joint)
    if shuffle:
        tables = shuffle.renumbered(tables)
    manifest = {
        "format": FORMAT,
        "evalframe": __version__,
        "tables": list(tables),
        "settings": asdict(counts.settings),
        "origin": asdict(counts.origin),
        "pairs_dropped": counts.pairs_dropped,
        "discretizers": [asdict(discretizer) for discretizer in counts.discretizers],
        "shuffle": shuffle and shuffle.public,
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(zipfile.ZipInfo("manifest.json"), json.dumps(manifest, indent=1))
        for name, table in tables.items():
            table.write_parquet(content := io.BytesIO())
            archive.writestr(zipfile.ZipInfo(f"{name}.parquet"), content.getbuffer())
    return packed.getvalue()


def from_bytes(content: bytes, where: str, key: str | None = None) -> RawCounts:
    """Read counts of any released format. `where` names the source in errors, and `key` is as in `load`."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if (unpacked := sum(entry.file_size for entry in archive.infolist())) > MAX_UNPACKED_BYTES:
                raise InputError(f"{where} unpacks to more than 16 GiB, the limit. Evaluate with score_bins.")
            if (
                is_swollen(unpacked, len(content))
                or archive.getinfo("manifest.json").file_size > _MAX_MANIFEST_BYTES
            ):
                raise ValueError("it unpacks to far more than evalframe would write")
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format"] > FORMAT:
                raise InputError(
                    f"{where} was saved in format {manifest['format']} by a newer evalframe, and this one "
                    f"({__version__}) reads up to format {FORMAT}. Upgrade evalframe."
                )
            names = dict.fromkeys(manifest["tables"])
            tables: dict[str, Any] = {name: _table(archive.read(f"{name}.parquet")) for name in names}
        for version in range(manifest["format"], FORMAT):
            _MIGRATIONS[version](manifest, tables)
        origin = manifest["origin"]
        for name, kind in (("doubts", Doubt), ("exclusions", Exclusion)):
            origin[name] = [kind(**_with_tuples(each)) for each in origin[name]]
        if public := manifest.get("shuffle"):
            origin["has_shuffled_buckets"] |= key is None
            tables = tables if key is None else Shuffle.reopened(public, key, where).restored(tables)
        counts = RawCounts(
            Settings(**_with_tuples(manifest["settings"])),
            Origin(**_with_tuples(origin)),
            pairs_dropped=manifest["pairs_dropped"],
            discretizers=tuple(
                Discretizer(**_with_tuples(discretizer)) for discretizer in manifest["discretizers"]
            ),
            **tables,
        )
        counts.cells.select("model", *counts.settings.keys, "truth", "prediction", "n")
    except InputError:
        raise
    except (*_DAMAGE, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(
            f"{where} is damaged, or is not a saved evaluation ({error}). Restore it, or evaluate the log "
            "again."
        ) from error
    return counts


def _table(content: bytes) -> pl.DataFrame:
    table = pl.scan_parquet(content)
    if table.select(pl.len()).collect().item() > max(_ANY_SIZE_ROWS, _MOST_ROWS_A_BYTE * len(content)):
        raise ValueError("a table has far more rows than its size allows")
    return table.collect()


def _with_tuples(values: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in dict(values).items()}


def save(counts: RawCounts, path: Destination, key: str | None) -> None:
    """Write counts to a file atomically, with their buckets renumbered so that a name reveals nothing."""
    outputs.write(path, to_bytes(counts, Shuffle.new(key) if counts.settings.buckets else None))


def load(path: Path | str, key: str | None) -> RawCounts:
    """Read counts from a file or an object. `key` undoes the renumbering of their buckets."""
    try:
        counts = from_bytes(content := b"".join(stores.lines_of(str(path))), str(path), key)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    # An older format has no token, and two shards may well have equal counts.
    place = bytes(path.resolve()) if isinstance(path, Path) else path.encode()
    tokens = counts.origin.tokens or (sha256(place + content).hexdigest()[:16],)
    return replace(counts, origin=replace(counts.origin, tokens=tokens))
