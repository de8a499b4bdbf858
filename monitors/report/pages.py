"""The pages. They are the same live and in a file, but for where their links lead."""

import base64
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import Any

import jinja2
import pyarrow as pa
import pyarrow.compute as pc
from markupsafe import Markup

from ..config import Config
from ..errors import SourcesieveError
from ..results import Profile, Summary
from ..store.export import ITEM_COLUMNS
from ..text.escapes import printable
from ..text.labels import label
from . import charts, figures, item_wording, measure, names, timeline, wording
from .catalog import Catalog
from .elsewhere import Elsewhere, search_elsewhere
from .evidence import COVERAGE, Evidence
from .items import Item, select_items
from .links import Links
from .listing import Listing
from .query import Query, has_status, select

PAGE_ROWS = 15
COLUMNS_SHOWN, WORST_SHOWN, LONERS_SHOWN, MENU_ITEMS = 16, 3, 4, 200
TRACKS_SHOWN, ITEMS_SHOWN = 32, 5
RING_COLOURS = 3  # in style.css. Further rings are grey, and folded away
OVERVIEW_COLUMNS = ["source", "records", "score", "status", "ring", "reason", "map_x", "map_y"]


def asset(name: str, package: str = __package__) -> str:
    return files(package).joinpath("templates", name).read_text("utf-8")


_STYLE = asset("style.css")
templates = jinja2.Environment(
    loader=jinja2.FunctionLoader(asset),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals |= {"charts": charts, "over_time": timeline, "measures": measure}
templates.globals |= {"say": wording, "item_say": item_wording, "COLUMNS_SHOWN": COLUMNS_SHOWN}
templates.globals |= {"PAGE_ROWS": PAGE_ROWS, "MENU_ITEMS": MENU_ITEMS, "COVERAGE": COVERAGE}
templates.filters |= {
    "name": names.name,
    "printable": printable,
    "label": label,
    "share": figures.share,
    "counted": figures.counted,
    "period": figures.period,
    "commas": "{:,}".format,
    "percent": "{:.1%}".format,
}


@dataclass(frozen=True)
class Detail:
    """How much an overview holds."""

    rows: int = PAGE_ROWS
    dots: int = 2_400
    rings: int = 20


IN_FULL = Detail()


@dataclass(frozen=True)
class Page:
    title: str
    body: str


def overview(
    catalog: Catalog, summary: Summary, links: Links, query: Query, detail: Detail = IN_FULL
) -> Page:
    """One window and segment."""
    verdicts = catalog.verdicts(summary, OVERVIEW_COLUMNS)
    flagged = verdicts.filter(pc.equal(verdicts["status"], "flagged"))
    ringless = flagged.filter(flagged["ring"].is_null())
    listed, matching = select(verdicts, query, detail.rows)
    address = partial(links.overview, summary.window, summary.segment)
    listing = Listing(listed.to_pylist(), matching, query, address)
    trusted = pa.array(summary.changed_trusted[:WORST_SHOWN], pa.string())
    nearby = catalog.nearby(summary)
    columns = _most_moved(summary.profiles)
    return _page(
        "overview.html",
        wording.verdict(summary),
        config=catalog.config,
        summary=summary,
        links=links,
        segments=catalog.summaries(summary.window),
        timeline=nearby,
        axis=timeline.Axis.of([other.window for other in nearby], catalog.config),
        windows=catalog.windows,
        newer=_newer(catalog, summary) if links.live else None,
        signals=catalog.history.signals(summary.window, summary.segment),
        standings=catalog.history.flagged(summary.segment)["source"],
        columns=columns[:COLUMNS_SHOWN],
        columns_left_out=len(columns[COLUMNS_SHOWN:]),
        rings=summary.rings[:RING_COLOURS],
        further_rings=summary.rings[RING_COLOURS : detail.rings],
        map=charts.source_map(verdicts, summary.rings[:RING_COLOURS], detail.dots),
        worst=select(flagged, Query(), WORST_SHOWN)[0]["source"].to_pylist(),
        closest=[]
        if len(flagged)
        else select(verdicts, Query(status="ok"), WORST_SHOWN)[0].to_pylist(),
        loners=select(ringless, Query(), LONERS_SHOWN)[0].to_pylist(),
        silent=verdicts.filter(has_status(verdicts, "silent"))[:WORST_SHOWN].to_pylist(),
        changed=verdicts.filter(pc.is_in(verdicts["source"], trusted)).to_pylist()
        if len(trusted)
        else [],
        precision=catalog.precision(summary),
        moved_items=select_items(catalog.items(summary, ITEM_COLUMNS), Query(), ITEMS_SHOWN)[0],
        listing=listing,
        elsewhere=_elsewhere(catalog, summary, listing),
    )


def source(evidence: Evidence, config: Config, links: Links, tracks: int = TRACKS_SHOWN) -> Page:
    return _page(
        "source.html",
        f"{names.name(evidence.source)}: {wording.source_verdict(evidence)}",
        config=config,
        summary=evidence.summary,
        links=links,
        evidence=evidence,
        histograms=evidence.histograms[:COLUMNS_SHOWN],
        tracks=evidence.tracks[:tracks],
        axis=evidence.windows and timeline.Axis.of(evidence.windows, config),
        signals=evidence.signals,
    )


def items(
    catalog: Catalog, summary: Summary, links: Links, query: Query, rows: int = PAGE_ROWS
) -> Page:
    if not catalog.config.context:
        return message("No items", "To judge items, give --context their column.", links.home)
    held = catalog.items(summary, ITEM_COLUMNS)
    listed, matching = select_items(held, query, rows)
    address = partial(links.items, summary.window, summary.segment)
    return _page(
        "items.html",
        figures.counted(summary.items, "item"),
        config=catalog.config,
        summary=summary,
        links=links,
        newer=_newer(catalog, summary) if links.live else None,
        counts={row["values"]: row["counts"] for row in held["verdict"].value_counts().to_pylist()},
        listing=Listing(listed.to_pylist(), matching, query, address),
    )


def item(found: Item, config: Config, links: Links) -> Page:
    return _page(
        "item.html",
        f"{names.name(found.name)}: {found.rows[0]['verdict'] or 'no values'}",
        config=config,
        summary=found.summary,
        links=links,
        item=found,
        axis=found.past and timeline.Axis.of(list(found.past), config),
    )


def standings(catalog: Catalog, segment: str | None, links: Links, query: Query, rows: int) -> Page:
    """The sources that stand flagged, in one segment or in all."""
    flagged = catalog.history.flagged(segment)
    count = len(flagged)
    if query.search:
        flagged = flagged.filter(names.matches(flagged["source"], query.search))
    listed = flagged[query.offset : query.offset + rows].to_pylist()
    return _page(
        "standings.html",
        f"{figures.counted(count, 'source')} stand{'s' * (count == 1)} flagged",
        segment=segment,
        newest=catalog.history.newest,
        links=links,
        listing=Listing(listed, len(flagged), query, partial(links.standings, segment or "")),
    )


def message(title: str, text: str, home: str | None = None) -> Page:
    return _page("message.html", title, text=text, home=home)


def document(page: Page, script: str = "", **extras: Any) -> str:
    """A whole HTML document, which can load nothing and run no script but `script`."""
    return templates.get_template("document.html").render(
        title=page.title,
        body=Markup(page.body),
        style=Markup(_STYLE),
        script=Markup(script),
        policy=security_policy(script, offline="packed" in extras),
        **extras,
    )


def security_policy(script: str = "", offline: bool = False) -> str:
    """A script may ask the page's own server, unless the page is `offline`."""
    scripts = f"script-src {_hash(script)}; " if script else ""
    scripts += "connect-src 'self'; " if script and not offline else ""
    return (
        f"default-src 'none'; style-src {_hash(_STYLE)}; {scripts}"
        "img-src data:; base-uri 'none'; form-action 'self'"
    )


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _page(template: str, title: str, **context: Any) -> Page:
    return Page(title, templates.get_template(template).render(title=title, **context))


def _newer(catalog: Catalog, summary: Summary) -> Summary | None:
    """The newest result, of the same segment if that has one, unless it is this result."""
    if (newest := catalog.window(None)) <= summary.window:
        return None
    with suppress(SourcesieveError):  # a damaged window spoils only its own page
        return next(
            iter(catalog.summaries(newest, summary.segment) or catalog.summaries(newest)), None
        )
    return None


def _elsewhere(catalog: Catalog, summary: Summary, listing: Listing) -> Elsewhere | None:
    """Other results are searched unless this one has the very name, or a page full of matches."""
    search, held = listing.query.search, {row["source"] for row in listing.rows}
    if not search or search.strip() in held or listing.matching > len(held):
        return None
    return search_elsewhere(catalog, summary, search, held)


def _most_moved(profiles: Sequence[Profile]) -> list[Profile]:
    """Those with something to draw, and users' own columns before comparisons."""
    varied = [profile for profile in profiles if measure.varies(profile)]
    return sorted(
        varied,
        key=lambda p: (p.kind not in measure.PLAIN_KINDS, -measure.flags_moved(p), -p.distance),
    )
