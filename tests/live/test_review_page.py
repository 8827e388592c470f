import csv
import io
import zipfile
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import pytest
from clips import PLUGINS, wait_for
from headless_browser import CHROMIUM
from playwright.sync_api import expect, sync_playwright
from review_server import serving, write_frames

MEN = [(137, 146, 50, 140), (194, 149, 55, 136), (260, 140, 58, 145)]
expect.set_options(timeout=60_000)


@pytest.fixture
def page(need):
    """A tab in which no script may fail, and nothing may be loaded from another host."""
    need(CHROMIUM, "Chromium")
    faults = []
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=CHROMIUM).new_context().new_page()
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        tab.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        yield tab
    assert faults == []


def visit(page, address):
    page.goto(address)
    page.wait_for_url(f"{address}#0")


def go_to(page, frame):
    page.fill("#frame", str(frame))
    page.press("#frame", "Enter")
    page.evaluate("frame => import('./static/player.js').then((player) => player.goTo(frame))", frame)


def drag(page, start, end):
    """Drag between two points, which are in the frame's own pixels."""
    picture = page.locator("#picture")
    place, size = picture.bounding_box(), picture.evaluate("canvas => [canvas.width, canvas.height]")
    for (x, y), act in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(place["x"] + x * place["width"] / size[0], place["y"] + y * place["height"] / size[1])
        act()


def draw(page, x, y, w, h):
    drag(page, (x, y), (x + w, y + h))


def saved(*rows):
    with suppress(AssertionError):
        wait_for(lambda: Path("keys.csv").read_text().splitlines()[1:] == list(rows), 30)
    assert Path("keys.csv").read_text().splitlines()[1:] == list(rows)


def download(page, kind):
    page.select_option("#format", kind)
    with page.expect_download(timeout=120_000) as started:
        page.click("#download")
    return started.value.path().read_bytes()


def test_three_men_are_labelled_from_nothing(page, real, cli):
    clip = real("caviar/threemen") / "caviar/threemen"
    with serving(clip, "--keys", "keys.csv", "--label", "person") as server:
        visit(page, server.address)
        for man in MEN:
            draw(page, *man)
        expect(page.locator("#rows .row")).to_have_count(3)
        go_to(page, 200)
        page.keyboard.press("ArrowDown")
        page.keyboard.press("r")
        draw(page, 181, 79, 35, 97)
        firsts = [f"0,{name},{','.join(map(str, man))},person" for name, man in enumerate(MEN, 1)]
        saved(firsts[0], "200,1,181,79,35,97,person", *firsts[1:])

        page.wait_for_url("**/#200")
        page.reload()
        expect(page.locator(".box")).to_have_count(3)
        expect(page.locator("#frame")).to_have_value("200")
        page.fill("#every", "10")
        training_set = zipfile.ZipFile(io.BytesIO(download(page, "yolo")))
        table = download(page, "csv").decode()

    assert table == cli("track", clip, "--keys", "keys.csv").stdout
    rows = list(csv.DictReader(io.StringIO(table)))
    assert len(rows) == 3 * 350
    assert sum(name.startswith("images/") for name in training_set.namelist()) == 35
    label = training_set.read(
        next(name for name in training_set.namelist() if name.endswith("200.txt"))
    ).split()[:5]
    assert list(map(float, label)) == pytest.approx(
        [0, 198.5 / 384, 127.5 / 288, 35 / 384, 97 / 288], abs=1e-6
    )


def test_boxes_drawn_before_a_slow_server_answers_are_separate_objects(page):
    with serving(write_frames(), "--keys", "keys.csv") as server:
        visit(page, server.address)
        held_back = []
        page.route("**/keys", lambda route: held_back.append(route), times=1)
        draw(page, 10, 30, 20, 20)
        draw(page, 60, 30, 20, 20)
        wait_for(lambda: page.wait_for_timeout(10) or held_back)
        held_back[0].continue_()
        expect(page.locator(".row.selected [name=name]")).to_have_value("2")
        saved("0,1,10,30,20,20,", "0,2,60,30,20,20,")


def test_editing_by_mouse_and_keyboard(page):
    Path("plugins.py").write_text(PLUGINS)
    press = page.keyboard.press
    with serving(write_frames(), "--keys", "keys.csv", "--tracker", "plugins.py:Still") as server:
        visit(page, server.address)
        draw(page, 10, 30, 48, 48)
        saved(first := "0,1,10,30,48,48,")
        page.mouse.wheel(0, -100)
        press("d")
        press("Shift+ArrowRight")
        expect(page.locator("#frame")).to_have_value("10")
        expect(page.locator("#keep")).to_be_enabled()
        drag(page, (40, 50), (60, 52))
        saved(first, "10,1,30,32,48,48,")
        expect(page.locator(".box span")).to_have_text("1 · 1.00")
        drag(page, (78, 80), (90, 70))
        saved(first, second := "10,1,30,32,60,38,")

        press("0")
        press("n")
        draw(page, 32, 33, 58, 38)  # it begins within the first box, and so the two coincide
        saved(first, second, "10,2,32,33,58,38,")
        expect(page.locator("#look")).to_be_enabled()
        press("j")
        expect(page.locator("#reason")).to_contain_text("on object")
        page.locator("#rows .row").nth(1).locator(".lane").click()
        press("Delete")
        saved(first, second)
        press("Control+z")
        saved(first, second, "10,2,32,33,58,38,")
        expect(page.locator("#rows .row")).to_have_count(2)
        press("y")
        expect(page.locator("#rows .row")).to_have_count(1)

        press("ArrowDown")
        go_to(page, 20)
        press("e")
        saved(first, second, "20,1,,,,,")
        expect(page.locator(".box")).to_have_count(0)
        press("[")
        expect(page.locator("#frame")).to_have_value("10")
        press("x")
        saved(first, "20,1,,,,,")
        press("F2")
        page.keyboard.type("<img src=x>\n")
        saved("0,<img src=x>,10,30,48,48,", "20,<img src=x>,,,,,")

        other = page.context.new_page()
        visit(other, server.address)
        expect(other.locator(".box span")).to_have_text("<img src=x> · 1.00")
        other.keyboard.press("z")
        expect(page.locator("[name=name]")).to_have_value("1")
        other.close()
        press("Space")
        expect(page.locator("#frame")).to_have_value("29")
        page.click("#finish")
        expect(page.locator("#message")).to_contain_text("The keys are saved")
        assert server.process.wait(30) == 0


def test_a_turned_anamorphic_video_is_shown_as_a_player_shows_it(page):
    with av.open("wide.mp4", "w") as container:
        stream = container.add_stream("libx264", 25, width=96, height=64)
        stream.codec_context.sample_aspect_ratio = 2
        stream.set_display_rotation(90)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((64, 96, 3), np.uint8))))
        container.mux(stream.encode())
    with serving("wide.mp4", "--keys", "keys.csv") as server:
        visit(page, server.address)
        place = page.locator("#picture").bounding_box()
        assert place["height"] / place["width"] == pytest.approx(3, abs=0.01)
        draw(page, 10, 70, 40, 20)
        saved("0,1,10,70,40,20,")
