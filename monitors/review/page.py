"""The queue's one page: the keys, the report's evidence on a source, and what comes next."""

from functools import partial

import jinja2
from markupsafe import Markup

from ..history.update import History
from ..report import pages, wording
from ..report.catalog import Catalog
from ..report.evidence import gather
from ..report.links import Links
from ..results import Summary
from .queue import Queue

NEXT_SHOWN, MEMBERS_SHOWN = 8, 12

_templates = pages.templates.overlay(
    loader=jinja2.FunctionLoader(partial(pages.asset, package=__package__))
)


def queue_page(queue: Queue, history: History, token: str, nonce: str) -> str:
    """Only the style and the script that carry `nonce` are meant to run."""
    order, sources = queue.order, queue.verdicts["source"]
    rows = queue.table(order[: NEXT_SHOWN + 1]).to_pylist()
    ring = queue.ring_of(order[0]) if rows else order
    word, last = queue.last_act or ("", [])
    catalog = Catalog(queue.store, history)
    (summary,) = catalog.chosen(queue.summary.window, queue.summary.segment)
    return _templates.get_template("queue.html").render(
        token=token,
        nonce=nonce,
        style=Markup(pages.asset("style.css")),
        place=wording.place(queue.summary),
        rows=rows,
        row=order[0] if rows else None,
        evidence=rows and _evidence(catalog, summary, rows[0]["source"]),
        changed=rows and queue.verdicts["changed_since"][order[0]].is_valid,
        ring_size=len(ring),
        members=sources.take(ring[:MEMBERS_SHOWN]).to_pylist(),
        last=last and {"word": word, "count": len(last), "source": sources[last[0]].as_py()},
        decided=len(queue.decided),
        waiting=len(order),
        flagged=int(queue.flagged.sum()),
        precision=catalog.precision(summary),
    )


def _evidence(catalog: Catalog, summary: Summary, source: str) -> Markup:
    """From the store as it is now, since a watch may have written the window again."""
    found = gather(catalog, summary, [source])
    return Markup(pages.source(found[0], catalog.config, Links()).body if found else "")
