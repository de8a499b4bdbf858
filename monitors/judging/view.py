"""What the judge sees of each column: one histogram for every source."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...estimators.batches import Floats
from ..config import Config, Value
from ..counting.alphabet import MISSING, choose_alphabet, harm_of, most_cells
from ..counting.tally import Ints, Tally
from ..text import printable

LABEL_WIDTH = 60  # of a value quoted in a reason
# Rounding hides how sources differ once this few rounded numbers hold this share of the votes.
COARSE_NUMBERS, COARSE_SHARE = 8, 0.8


@dataclass(frozen=True)
class View:
    """A value column, or a comparison between sources, over a small alphabet."""

    name: str
    kind: str
    cells: tuple[str, ...]
    tally: Tally
    cell_of: Ints
    """The cell of each of the tally's values."""
    ordered: int
    """How many of the first cells run from low to high."""
    harm: Floats | None
    phrase: Callable[[int, int], str]
    """What the records in a run of cells do, such as `are 4 to 5`."""
    judged: bool = True
    note: str = ""

    def pool(self, mass: Floats) -> Floats:
        """The distribution over cells, from a mass for each value."""
        return np.bincount(self.cell_of, mass, len(self.cells)) / (mass.sum() or 1)


def plain_view(own: Tally, value: Value, config: Config) -> View:
    """A column's own values."""
    alphabet = choose_alphabet(own, value, most_cells(own.sources, config))

    def phrase(first: int, last: int) -> str:
        return "are " + printable(alphabet.span(first, last), LABEL_WIDTH)

    cells, harm = alphabet.names, harm_of(alphabet.size, alphabet.ordered, value.suspect)
    kind, cell_of = value.kind or "category", alphabet.cells_of(own)
    judged, note = len(cells) > 1, _note(own, cells)
    return View(value.name, kind, cells, own, cell_of, alphabet.ordered, harm, phrase, judged, note)


def _note(own: Tally, cells: tuple[str, ...]) -> str:
    votes = own.votes[: len(own.low)]
    heaviest = np.argsort(votes, kind="stable")[-COARSE_NUMBERS:]
    rounded = heaviest[own.high[heaviest] > own.low[heaviest]]
    if votes[rounded].sum() > COARSE_SHARE * votes.sum():
        return (
            f"numbers from {own.low[rounded[-1]]:.6g} to {own.high[rounded[-1]]:.6g} were counted "
            "as one, because so many distinct numbers arrived; set this column's resolution"
        )
    if cells == (MISSING,):
        return "not judged: always missing"
    return f"not judged: always {printable(cells[0], LABEL_WIDTH)}" if len(cells) == 1 else ""
