"""Rings from window to window. A window numbers its own rings; here they get lasting names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from ..results import Summary
from ..windows import ALL_TIME, iso
from .shapes import Shapes, farthest, group_shapes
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
    known: Sequence[LastingRing], summary: Summary, genuine: Shapes, members: pa.Table
) -> list[LastingRing]:
    """The window's rings, in order. One keeps its name by its members or else by its behaviour.

    `members` has each member's `ring` number, and the `name` of its earlier ring if it had one.
    """
    counted = members.drop_null().group_by(["ring", "name"], use_threads=False)
    rows = counted.aggregate([([], "count_all")]).to_pylist()
    shared = {(row["ring"], row["name"]): row["count_all"] for row in rows}
    born = "" if summary.window == ALL_TIME else _compact(iso(summary.window.start)) + "-"
    seen, matches = [], []
    for at, ring in enumerate(summary.rings):
        shapes = group_shapes(summary, ring.distributions)
        seen.append(LastingRing(f"{born}{ring.number}", ring.sources, ring.shift, shapes))
        reach = farthest(shapes, genuine) / 2
        for old in known:
            common, gap = shared.get((ring.number, old.name), 0), farthest(shapes, old.shapes)
            if common >= SHARED_MEMBERS * min(ring.sources, old.sources) or gap < reach:
                matches.append((-common, gap, at, old.name))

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
