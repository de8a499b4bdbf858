"""The pages in Chromium, from a file and from `serve`, with hostile names among the data."""

import html
import re
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

from sourcesieve.monitors.report.file import store_report
from sourcesieve.monitors.text import printable
from tests.integration.browser import chromium
from tests.integration.servers import free_port, running, wait_until
from tests.monitors.report.shown import HOSTILE, HOSTILE_SEGMENT, HOSTILE_VALUE, attacked_store

VERDICT = "11 of 101 sources are flagged, with 10.9% of records"
FRAME = 'sandbox="allow-scripts" width="900" height="700"'
NAMES = "#sources tbody .source"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return attacked_store(tmp_path_factory.mktemp("attacked"))


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module", params=["file", "live"])
def address(request, store, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "file":
        (folder / "report.html").write_text(store_report(store), "utf-8")
        yield (folder / "report.html").as_uri()
        return
    listen = f"127.0.0.1:{free_port()}"
    command = [Path(sys.executable).with_name("sourcesieve"), "serve", store.folder.location]
    with running([*command, "--listen", listen], folder / "serve.log"):
        wait_until(lambda: urlopen(f"http://{listen}/readyz").read(), "serve to be ready")
        yield f"http://{listen}/"


@pytest.fixture
def page(browser, address):
    """Fails if the page breaks its policy, raises an error or asks for anything from elsewhere."""
    problems = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda r: r.url.startswith(address) or problems.append(r.url))
        page.goto(address)
        expect(page.locator(".pager span")).to_contain_text("of 101")
        yield page
    assert not problems


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.get_by_role("searchbox").press("Enter")


def test_hostile_names_stay_text_and_lead_to_their_own_pages(page):
    # With the policy switched off, so that the escaping alone is tested.
    page.context.new_cdp_session(page).send("Page.setBypassCSP", {"enabled": True})
    page.reload()
    expect(page.locator(".pager span")).to_contain_text("of 101")
    expect(page.locator(".menu summary")).to_contain_text(HOSTILE_SEGMENT)
    for name in HOSTILE:
        expect(page.locator("h1")).to_have_text(VERDICT)
        assert page.locator("img, #planted").count() == 0
        page.locator(NAMES).get_by_text(printable(name, 80), exact=True).click()
        expect(page.locator("h1")).to_have_text(printable(name))
        expect(page.locator(".outside", has_text=HOSTILE_VALUE)).to_be_visible()
        assert page.locator("img, #planted").count() == 0
        assert page.title().endswith("Flagged, in ring 1 · sourcesieve")
        page.go_back()


def test_the_table_is_searched(page):
    search(page, "HONEST-4")
    expect(page.locator(NAMES)).to_have_count(10)
    search(page, "<script>")
    expect(page.locator(NAMES)).to_have_text([HOSTILE[0]])
    search(page, "nobody")
    expect(page.locator(".pager")).to_contain_text("No source")


def test_the_table_is_sorted_both_ways_over_all_its_rows(page):
    for order in ("ascending", "descending"):
        page.locator("th.source a").click()
        expect(page.locator("th.source")).to_have_attribute("aria-sort", order)
    expect(page.locator(NAMES).first).to_have_text(max(HOSTILE))
    for order in ("descending", "ascending"):
        page.locator("th.score a").click()
        expect(page.locator("th.score")).to_have_attribute("aria-sort", order)
        expect(page.locator(".pager span")).to_be_visible()
        scores = [float(s.replace(",", "")) for s in page.locator("td.score").all_inner_texts()]
        assert scores == sorted(scores, reverse=order == "descending")
    assert max(scores) <= 0


def test_further_rows_can_be_reached(page):
    page.locator(".pager").get_by_text(re.compile("Next|Show more")).click()
    expect(page.locator(".pager span")).to_have_text(re.compile("(16 to 30|60) of 101"))


def test_a_ring_leads_to_its_members(page):
    expect(page.locator(".map .member")).to_have_count(len(HOSTILE))
    page.get_by_role("link", name="A ring of 11 sources").click()
    expect(page.locator(NAMES)).to_have_count(len(HOSTILE))
    expect(page.get_by_role("searchbox")).to_be_in_viewport()


def test_the_timeline_and_the_segment_switch_lead_to_other_results(page):
    page.locator("#timeline .plot a").first.click()
    expect(page.locator(".window")).to_contain_text("00:00 to 01:00")
    expect(page.locator("h1")).to_have_text("None of 90 sources is flagged")
    page.get_by_label("Later window").click()
    expect(page.locator("h1")).to_have_text(VERDICT)
    page.locator(".menu summary").click()
    page.get_by_role("link", name="calm").click()
    expect(page.locator("h1")).to_have_text("None of 90 sources is flagged")


def test_nothing_is_wider_than_a_phone(page):
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.locator(NAMES).get_by_text("longlong").click()
    expect(page.locator("#history")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_the_page_follows_the_readers_colour_scheme(page):
    for scheme, paper in (("light", "rgb(255, 255, 255)"), ("dark", "rgb(20, 23, 27)")):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", paper)


def test_the_file_works_in_a_notebooks_frame(browser, store, tmp_path):
    source = html.escape(store_report(store))
    notebook = tmp_path / "notebook.html"
    notebook.write_text(f'<meta charset=utf-8><iframe {FRAME} srcdoc="{source}"></iframe>', "utf-8")
    with browser.new_page() as page:
        page.goto(notebook.as_uri())
        frame = page.frame_locator("iframe")
        expect(frame.locator(".pager span")).to_contain_text("of 101")
        frame.get_by_role("searchbox").fill("=1")
        frame.locator(NAMES).get_by_text("=1+1").click()
        expect(frame.locator("h1")).to_have_text("=1+1")
        frame.get_by_role("link", name="Overview").click()
        expect(frame.locator("h1")).to_have_text(VERDICT)
