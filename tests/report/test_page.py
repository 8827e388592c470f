"""report.html in a real browser."""

import pytest
from headless_browser import CHROMIUM, browser
from stored_runs import AWKWARD, find_frames, paper_source, report, run, source, store

from parttrack_cli.evaluation.store.locate import Locator

TABLE = 'table[data-name="sections/suite-ope/sequences_auc"]'


@pytest.fixture
def page(tmp_path, sketched, monkeypatch, need):
    need(CHROMIUM, "chromium")
    monkeypatch.setattr(Locator, "_find", find_frames)
    nine, ten, hundred = (source(f"clip{number}") for number in (9, 10, 100))
    runs = [
        run("a", ten, 30),
        run("a", hundred, 0),
        run("a", nine, 10),
        run("b", hundred, 30),
        run("b", nine, 0),
    ]
    store(tmp_path / "out", runs)
    store(tmp_path / "out", [run(label, source(AWKWARD[4]), 30) for label in AWKWARD], AWKWARD[1])
    store(tmp_path / "out", [run("parttrack", paper_source("david"))], "paper")
    report(tmp_path / "out")
    alone = (tmp_path / "out/report.html").rename(tmp_path / "alone.html")
    with browser(tmp_path / "profile") as opened:
        opened.open(alone)
        yield opened
        assert not opened.seen("Runtime.exceptionThrown") + opened.seen("Log.entryAdded")
        asked = {event["request"]["url"] for event in opened.seen("Network.requestWillBeSent")}
        assert {url for url in asked if not url.startswith("data:")} == {alone.as_uri()}


def test_sorting_and_sequence_views(page):
    """One test, as the browser is slow to start."""
    assert page.texts('table[data-name="table1_overlap"] tfoot td') == ["Average", "1.00"]
    assert page.value("[...document.images].every(image => image.naturalWidth)")

    def order_after_a_click_on(column):
        page.click(f"{TABLE} th:nth-child({column}) button")
        return page.texts(f"{TABLE} tr > td:first-child")

    assert order_after_a_click_on(2) == ["clip100", "clip9", "clip10", "Overall"]
    assert order_after_a_click_on(2) == ["clip10", "clip9", "clip100", "Overall"]
    assert order_after_a_click_on(3) == ["clip9", "clip100", "clip10", "Overall"]  # the empty cell is last
    assert order_after_a_click_on(3) == ["clip100", "clip9", "clip10", "Overall"]
    assert order_after_a_click_on(1) == ["clip9", "clip10", "clip100", "Overall"]

    page.click(f"{TABLE} tbody tr:last-child a")
    assert page.texts("dialog[open] #name") == ["clip100"]
    assert page.texts("#scores tbody td:last-child") == ["", "11"]
    assert page.texts("#thumbnails figcaption") == ["b, frame 11"]
    heights = "[...document.querySelectorAll('#chart g path')].map(path => path.getBBox().height)"
    assert page.value(heights) == [240, 0]  # b falls from 1 to 0, and a stays
    page.click("#scores tbody tr:last-child input")
    assert page.value("[...document.querySelectorAll('#chart g')].map(g => g.style.display)") == ["none", ""]
    page.click("#next")
    assert page.texts("dialog[open] #name") == ["clip9"]
    page.click("#close")
    assert page.texts("dialog[open]") == []

    page.click("section:nth-of-type(3) .sequences a")
    assert page.texts("section:nth-of-type(3) h2") == [AWKWARD[1]]
    assert page.texts("dialog[open] #name") == [AWKWARD[4]]
    assert page.texts("#scores label") == AWKWARD
    assert page.texts("img:not([src^='data:'])") == []
