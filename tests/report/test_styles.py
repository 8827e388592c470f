"""Trackers' colours and dashes."""

from itertools import combinations

import cv2
import numpy as np
import pytest
from stored_runs import find_frames, report, run, source, store

from parttrack_cli.evaluation.store.locate import Locator
from parttrack_cli.report.figures.styles import COLOURS, TRUTH, styles_for

# Viénot, Brettel and Mollon's model of protanopia and deuteranopia, another than the one in styles.py.
VISIONS = [
    np.eye(3),
    [[0.11238, 0.88762, 0], [0.11238, 0.88762, 0], [0.00401, -0.00401, 1]],
    [[0.29275, 0.70725, 0], [0.29275, 0.70725, 0], [-0.02234, 0.02234, 1]],
]


def least_distance(colours):
    linear = (np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255) ** 2.2
    seen = np.array([linear @ np.transpose(vision) for vision in VISIONS], np.float32).clip(0, 1)
    lab = cv2.cvtColor(seen, cv2.COLOR_LRGB2Lab).swapaxes(0, 1)
    return min(np.linalg.norm(first - second, axis=1).min() for first, second in combinations(lab, 2))


@pytest.mark.parametrize(("count", "least"), [(4, 30), (6, 15)])
def test_colour_blind_readers_can_tell_a_few_trackers_and_the_truth_apart(count, least):
    styles = styles_for(list("abcdef")[:count], {}, {})
    assert least_distance([TRUTH.colour, *(style.colour for style in styles.values())]) > least


def test_others_give_way_to_a_chosen_colour():
    styles = styles_for(["a", "b"], {"b": "#e02050"}, {"a": COLOURS[0]})
    assert (styles["a"].colour, styles["b"].colour) == (COLOURS[1], "#e02050")


def test_many_trackers_differ_at_least_in_their_dash():
    styles = styles_for([f"t{number}" for number in range(40)], {}, {})
    assert len({(style.colour, style.dash) for style in styles.values()}) == 40


def test_a_colour_is_the_same_everywhere_and_outlasts_edits(tmp_path, sketched, monkeypatch, cli):
    monkeypatch.setattr(Locator, "_find", find_frames)
    store(tmp_path, [run(label, source("A")) for label in ("z", "y", "x")], "first")
    store(
        tmp_path, [run("x", source("B")), run("w", source("B")), run("z", source("B"), code="new")], "second"
    )
    report(tmp_path)
    cli("draw", tmp_path, "--seq", "B:2", "--tracker", "w", "--tracker", "x", "--to", "f.pdf")
    *plots, strip = sketched
    drawn = [line for plot in plots for line in plot.args[0]] + strip.args[0][0][0].shapes[1:]
    colours = {(item.style.name.split()[0], item.style.colour) for item in drawn}
    assert colours == set(zip([*"zyxw", "z@1"], COLOURS, strict=False))
    assert f'["w", "{COLOURS[3]}"' in (tmp_path / "report.html").read_text("utf-8")
