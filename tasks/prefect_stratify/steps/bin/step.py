"""Choosing between classes, bins and labels for each `by` column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core import arrow, limits
from ...core.arrays import Mask, gather, starts_of, tally
from ...core.errors import StratifyError, listed, quoted
from ...dataset import Column, Dataset, Labels
from ...options import SplitSpec
from ...tables.cells import FEW_VALUES
from .edges import as_numbers, binned
from .strata import Margin, Strata


def bin_if_continuous(data: Dataset, spec: SplitSpec) -> Strata:
    spec = data.settled(spec)
    columns = {name: each for name, each in data.targets.items() if isinstance(each, Column)}
    labels = {name: each for name, each in data.targets.items() if isinstance(each, Labels)}
    margins = [_margin(name, column, spec) for name, column in columns.items()]
    margins += [_labels(labels)] if labels else []
    if not margins:  # without a target, all rows are alike
        everyone = np.zeros(data.rows, np.uint8)
        margins = [Margin("", "classes", arrow.texts(["(all)"]), np.array([data.rows]), everyone)]
    strata = sum(len(margin.sizes) for margin in margins)
    if strata * len(spec.parts) > limits.COUNT_CELLS:
        raise StratifyError(
            f"{strata:,} strata in {len(spec.parts)} parts make over "
            f"{limits.COUNT_CELLS:,} counts, "
            "which is the limit. Bin the column, or ask for fewer parts."
        )
    warnings = [warning for margin in margins for warning in _case_warnings(margin)]
    return Strata(margins, data.rows, _rare_rows(margins, data.rows, spec.rare), warnings)


def _margin(name: str, column: Column, spec: SplitSpec) -> Margin:
    if not len(column.values):
        raise StratifyError(
            f"The target {quoted(name)} is missing in every row. Check how the table was made."
        )
    kind = column.values.type
    ordered = arrow.is_number(kind) or pa.types.is_temporal(kind)
    asked = spec.asks_to_bin(name) or spec.counts_bins()
    if ordered and (
        asked or (spec.binning == "auto" and not spec.takes_classes and _continuous(column))
    ):
        _refuse_stray_edges(name, column, spec)
        binning = "uniform" if spec.binning == "uniform" else "quantile"
        return binned(name, column, binning, spec.bins_for(name))
    # Among several columns, `binning` and `bins` are for those that can be binned.
    named = len(spec.by) == 1 or (isinstance(spec.bins, dict) and name in spec.bins)
    if named and spec.asks_to_bin(name):
        raise StratifyError(
            f"{quoted(name)} holds values such as {quoted(column.values[-1])}, which are neither "
            "numbers nor dates and cannot be binned. Drop `binning` and `bins`."
        )
    singles = int((column.counts[:-1] == 1).sum())
    classes = spec.takes_classes or column.categorical
    if not classes and len(column.values) > 100 and singles >= 0.9 * len(column.values):
        raise StratifyError(
            f"{quoted(name)} has {len(column.values):,} different texts, nearly "
            "all on one row each, "
            f"such as {quoted(column.values[-1])}. It looks like an id (give it as `key`) or like "
            "numbers with stray text (mend those). binning='none' takes every value as a class."
        )
    sizes = column.counts if column.counts[-1] else column.counts[:-1]
    return Margin(name, "classes", column.values, sizes, column.codes, source=column)


def _refuse_stray_edges(name: str, column: Column, spec: SplitSpec) -> None:
    """Refuse edges that were meant for one column, and would leave another unstratified."""
    if isinstance(spec.bins, list) and len(spec.by) > 1 and len(column.values) > 1:
        ends = as_numbers(column.values)[[0, -1]]
        if len(set(np.searchsorted(spec.bins[1:-1], ends).tolist())) == 1:
            edges = ",".join(f"{edge:g}" for edge in spec.bins[:6])
            other = next(each for each in spec.by if each != name)
            raise StratifyError(
                f"The edges in `bins` leave {quoted(name)} in a single bin. Give each column its "
                f"own edges or count, as in {quoted(f'{other}={edges}; {name}=10')}."
            )


def idle_options(strata: Strata, spec: SplitSpec) -> list[str]:
    """Write notes on the options of this step that had nothing to act on."""
    binned = any(margin.kind == "bins" for margin in strata.margins)
    acted = {
        "bins": binned,
        "binning": binned or spec.binning == "none",
        "rare": strata.rare is not None,
    }
    given = spec.given()
    return [
        f"`{name}` has no effect on this target."
        for name in acted
        if name in given and not acted[name]
    ]


def _continuous(column: Column) -> bool:
    distinct = len(column.values)
    if distinct <= FEW_VALUES or column.categorical:
        return False
    rows = column.counts[:-1].sum()
    if not arrow.is_number(column.values.type) or rows < 5 * distinct:
        return True
    numbers = arrow.to_numpy(column.values)
    gapless = numbers[-1].item() - numbers[0].item() == distinct - 1
    class_ids = (
        (gapless or rows >= 20 * distinct)
        and np.isfinite(numbers).all()
        and not (numbers % 1).any()
    )
    return not class_ids


def _labels(columns: dict[str, Labels]) -> Margin:
    """Gather the labels of all 0/1 columns and columns of lists, as one margin."""
    names = [each.names.cast(pa.large_string()) for each in columns.values()]
    if len(columns) > 1:  # two columns of lists may share a tag
        names = [
            own
            if own.to_pylist() == [column]
            else arrow.texts(f"{column}: {n}" for n in own.to_pylist())
            for column, own in zip(columns, names, strict=True)
        ]
    offsets = starts_of(np.array([len(own) for own in names]))
    pairs = zip(columns.values(), offsets.tolist(), strict=False)
    codes = np.concatenate([each.codes.astype(np.int32) + offset for each, offset in pairs])
    sizes = tally(codes, int(offsets[-1]))
    used = sizes > 0
    return Margin(
        next(iter(columns)) if len(columns) == 1 else "labels",
        "labels",
        arrow.pick(pa.concat_arrays([own.cast(pa.large_string()) for own in names]), used),
        sizes[used],
        codes if used.all() else gather(starts_of(used), codes),
        np.concatenate([each.rows for each in columns.values()]),
    )


def _rare_rows(margins: list[Margin], rows: int, least: int | None) -> Mask | None:
    if least is None:
        return None
    rare = np.zeros(rows, bool)
    for margin in margins:
        if margin.kind != "bins":
            entries = gather(margin.sizes < least, margin.codes)
            rare[entries if margin.rows is None else margin.rows[entries]] = True
    if rare.all():
        raise StratifyError(f"Every row is in a class of fewer than {least} rows. Lower `rare`.")
    return rare if rare.any() else None


def _case_warnings(margin: Margin) -> list[str]:
    if margin.kind == "bins" or not arrow.is_text(margin.values.type):
        return []
    lower = pc.utf8_lower(pc.utf8_normalize(margin.values, "NFKD"))
    if lower.equals(margin.values):
        return []
    codes = arrow.to_numpy(lower.dictionary_encode().indices)
    alike = np.flatnonzero(np.bincount(codes)[codes] > 1)
    if not len(alike):
        return []
    names = margin.names(alike[np.argsort(codes[alike], kind="stable")[:4]])
    return [
        f"{quoted(margin.column)} has labels that differ only in letter case or in how an accent "
        "is stored. They count as different classes, so mend them if they are one: "
        f"{listed(names, len(alike))}."
    ]
