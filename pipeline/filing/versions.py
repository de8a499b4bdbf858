"""Which earlier parts a file takes the place of. `docs/operations.md` has the cases."""

from collections import defaultdict
from collections.abc import Iterable

from ...monitors.config import Config
from .index import Part

_ROLLED_SHARE = 0.02  # of its span; another export of the same hours ends within this


class Versions:
    """Parts that a file of this scan may replace, by their number."""

    def __init__(self, parts: Iterable[Part], config: Config) -> None:
        self.parts, self._config = dict(enumerate(parts)), config
        self.replaced = 0
        """How many files took the place of any."""
        self._alike: dict[str, set[int]] = defaultdict(set)
        for number, part in self.parts.items():
            for clue in _clues(part):
                self._alike[clue].add(number)

    def replace_by(self, new: Part) -> tuple[Part, list[Part]]:
        """Take what the new part replaces out of `parts`. Give what it adds, and those parts."""
        replaced = []
        for number in sorted(set().union(*(self._alike[clue] for clue in _clues(new)))):
            if (old := self.parts.get(number)) and self._is_version(new, old):
                replaced.append(self.parts.pop(number))
                if kept := self._rolled_out(new, old):
                    self.parts[number] = old.without(old.slices.keys() - kept)
                    new = new.without(kept)
        self.replaced += bool(replaced)
        return new, replaced

    def _is_version(self, new: Part, old: Part) -> bool:
        timed = bool(self._config.time)
        if new.path and new.path == old.path:
            unchanged = bool(new.stamp) and new.stamp == old.stamp
            if unchanged or not timed or new.opening == old.opening or not old.slices:
                return True
        elif not timed and new.ledger.read != old.ledger.read:
            return False  # records without times may well begin alike
        return new.activity.overlaps(old.activity)

    def _rolled_out(self, new: Part, old: Part) -> set[int]:
        """If the file is an export of the last so many days, the slices that it has left behind."""
        start, end = old.activity.start, old.activity.end
        if not self._config.time or new.opening == old.opening or new.stamp == old.stamp != "":
            return set()
        goes_on = any(at > end and at not in old.slices for at in new.slices)
        if not (goes_on or new.activity.end - end > _ROLLED_SHARE * (end - start)):
            return set()
        begins = new.activity.start
        early = (at for at in old.slices if at <= begins)
        return {at for at in early if old.slices[at] > new.slices.get(at, (0, 0))}


def _clues(part: Part) -> Iterable[str]:
    return filter(None, (part.path, part.opening))
