"""Rings from window to window. A window numbers its own rings; here they get lasting names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..results import Summary
from ..windows import ALL_TIME, iso
from .shapes import Shapes, distances, farthest, group_shapes
from .standing import weigh

MAX_RINGS = 32  # remembered in one segment
SHARED_MEMBERS = 1 / 3  # of the smaller ring: more than a few defectors, less than a stable core


@dataclass(frozen=True)
class LastingRing:
    """A ring as it was last seen, with a standing like a source's."""

    name: str
    sources: int
    shift: float
    shapes: Shapes
    evidence: float = 0.0
    flagged: bool = False


def recognise(
    known: Sequence[LastingRing],
    summary: Summary,
    genuine: Shapes,
    shared: Counter[tuple[int, str]],
) -> list[LastingRing]:
    """The window's rings, in order. One keeps its name by its members or else by its behaviour.

    `shared` counts members by their ring's number and the name of their earlier ring.
    """
    born = "" if summary.window == ALL_TIME else _compact(iso(summary.window.start)) + "-"
    seen, matches = [], []
    for at, ring in enumerate(summary.rings):
        shapes = group_shapes(summary, ring.distributions)
        seen.append(LastingRing(f"{born}{ring.number}", ring.sources, ring.shift, shapes))
        reach = farthest(shapes, genuine) / 2
        for old in known:
            common = shared[ring.number, old.name]
            same_members = common >= SHARED_MEMBERS * min(ring.sources, old.sources)
            if same_members or (
                reach and all(gap < reach for gap in distances(shapes, old.shapes))
            ):
                matches.append((-common, farthest(shapes, old.shapes), at, old.name))

    names: dict[int, str] = {}
    for _, _, at, name in sorted(matches):
        if at not in names and name not in names.values():
            names[at] = name
    return [replace(ring, name=names.get(at, ring.name)) for at, ring in enumerate(seen)]


def update_rings(
    known: Sequence[LastingRing], seen: Sequence[LastingRing], weight: float
) -> tuple[LastingRing, ...]:
    """The rings worth remembering after a window that counts `weight`."""
    before, now = ({ring.name: ring for ring in rings} for rings in (known, seen))
    after = []
    for name, ring in (before | now).items():
        old = before.get(name, ring)
        evidence, flagged, kept = weigh(old.evidence, old.flagged, name in now, weight)
        if kept:
            after.append(replace(ring, evidence=float(evidence), flagged=bool(flagged)))
    return tuple(sorted(after, key=lambda ring: (not ring.flagged, -ring.evidence))[:MAX_RINGS])


def _compact(time: str) -> str:
    return time.replace("-", "").replace(":", "").removesuffix("Z")
