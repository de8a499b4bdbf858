"""All views of a count table: its value columns, and what the sharded stage made of them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ...estimators.batches import Floats
from ...estimators.comparing.context import RANK_EDGES, excuse
from ...estimators.comparing.lockstep import without_coincidences
from ..comparing.comparisons import EXPECTED, UNITS, Comparison
from ..config import Config, Value
from ..counting.alphabet import harm_of
from ..counting.counts import Counts
from ..counting.tally import Ints, Tally, ranked, tally
from .view import View, plain_view

HISTOGRAMS = set(Comparison) - {Comparison.PARTNERS}

# Each cell's name, and what the records in it and all later cells do.
AGREEMENT = {
    "the leading answer": "",
    "a common answer": "differ from the leading answer",
    "an uncommon answer": "give an answer that few others give",
    "a rare answer": "give an answer that hardly any other gives",
}
HABIT = {"another answer": "", "its usual answer": "keep to the source's usual answer"}
REPEATS = {"ordinary": "", "repeated": "are excess repeats of a value"}
LOCKSTEP = {
    "no partner": "",
    "1 partner": "of its values are shared with a source that overlaps with it beyond chance",
    "2 or 3 partners": "of its values are shared with 2 or more sources that overlap with it",
    "4 or more partners": "of its values are shared with 4 or more sources that overlap with it",
}


def views(counts: Counts, source: Ints, sources: int, config: Config) -> list[View]:
    """The value columns, and then their comparisons. `source` numbers each row's source."""
    plain: list[View] = []
    compared: list[View] = []
    present = ranked(counts["column"])[1].to_pylist()
    for value in config.values:
        own = tally(counts, value.name, source, sources)
        view = plain_view(own, value, config)
        names = {comparison: comparison.column(value.name) for comparison in HISTOGRAMS}
        found = {c: tally(counts, names[c], source, sources) for c in names if names[c] in present}
        compared += _context_views(view, found, value, str(config.context))
        compared += _id_views(value, found, config)
        if Comparison.ADJUSTED in found:
            note = view.note or f"judged against other sources on the same {config.context}"
            view = replace(view, judged=False, note=note)
        elif Comparison.REPEATS in found:
            view = replace(view, note="judged by its repeated and shared values")
        plain.append(view)
    return plain + compared


def _context_views(
    view: View, found: dict[Comparison, Tally], value: Value, context: str
) -> Iterator[View]:
    if adjusted := found.get(Comparison.ADJUSTED):
        name = f"{view.name}, adjusted for {context}"
        cell_of = _cell_numbers(adjusted)
        yield replace(view, name=name, kind="context", tally=adjusted, cell_of=cell_of, note="")
    name = f"{view.name} against others on the same {context}"
    for kind, title, grades in (
        (Comparison.AGREEMENT, name, AGREEMENT),
        (Comparison.HABIT, f"{view.name} where the {context} calls for a change", HABIT),
    ):
        if seen := found.get(kind):
            expected = _counts(found[EXPECTED[kind]], len(grades)) / UNITS
            counts = excuse(_counts(seen, len(grades)), expected, np.random.default_rng(0))
            yield _graded(title, "context", counts, grades)
    if seen := found.get(Comparison.RANK):
        percents = [f"{edge:.0%}" for edge in RANK_EDGES]

        def phrase(first: int, last: int) -> str:
            if first == 0:
                return f"rank in the lowest {percents[last + 1]}"
            if last + 2 == len(percents):
                return f"rank in the highest {1 - RANK_EDGES[first]:.0%}"
            return f"rank between {percents[first]} and {percents[last + 1]}"

        cells = tuple(phrase(cell, cell) for cell in range(len(percents) - 1))
        harm = harm_of(len(cells), len(cells), value.suspect)
        yield View(name, "context", cells, seen, _cell_numbers(seen), len(cells), harm, phrase)


def _id_views(value: Value, found: dict[Comparison, Tally], config: Config) -> Iterator[View]:
    name = value.name
    if (seen := found.get(Comparison.POPULAR)) and len(seen.labels) > 1:
        view = plain_view(seen, value, config)
        yield replace(view, name=f"{name}, popular values", kind="lockstep")
    if seen := found.get(Comparison.REPEATS):
        yield _graded(f"{name} repeats", "lockstep", _counts(seen, len(REPEATS)), REPEATS)
    if seen := found.get(Comparison.LOCKSTEP):
        logs = found.get(Comparison.LOG_EVIDENCE)
        evidence = np.exp(logs.sizes / UNITS) if logs else np.ones(seen.sources)
        counts = without_coincidences(_counts(seen, len(LOCKSTEP)), evidence, config.fdr)
        yield _graded(f"{name} lockstep", "lockstep", counts, LOCKSTEP)


def _graded(name: str, kind: str, counts: np.ndarray, grades: dict[str, str]) -> View:
    """A comparison whose cells are ever more suspect."""
    cells, phrases = tuple(grades), tuple(grades.values())
    harm = harm_of(len(cells), len(cells), "high")
    source, cell = np.nonzero(counts)
    numbers, labels = np.arange(len(cells), dtype=float), pa.array([], pa.string())
    count = counts[source, cell].astype(np.int64)
    seen = Tally(source, cell, count, len(counts), numbers, numbers, labels)
    varies = bool((cell != cell[0]).any())
    note = "" if varies else f"not judged: always {cells[cell[0]]}"
    cell_of = _cell_numbers(seen)
    return View(
        name, kind, cells, seen, cell_of, len(cells), harm, lambda i, _: phrases[i], varies, note
    )


def _cell_numbers(seen: Tally) -> Ints:
    return np.append(seen.low, 0).astype(np.int64)


def _counts(seen: Tally, cells: int) -> Floats:
    return seen.histograms(_cell_numbers(seen), cells)
