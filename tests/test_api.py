import doctest
import io
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from stored_runs import TRUTH, boxes, run, source, store
from test_docs import ROOT, blocks, workplace  # noqa: F401

import parttrack_cli
from parttrack_cli import InputError, load_boxes, load_results
from parttrack_cli.evaluation.store import Store
from parttrack_cli.evaluation.store.records import Pass

A, B = source("A"), source("B")
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("parttrack_cli/**/*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.usefixtures("workplace")
def test_the_examples_work():
    page, names = ROOT / "docs/api.md", {}
    for block in blocks(page, "python"):
        exec(block, names)
    assert names["scores"]["auc"] > 0.8
    assert (len(names["rows"]), len(names["results"]), len(names["track"])) == (6, 2, 150)
    text = page.read_text("utf-8")
    results = names["results"].columns.drop(names["results"].loc[:, "overlap":"recall"].columns)
    assert [name for name in results if f"`{name}`" not in text] == []
    assert [name for name in parttrack_cli.__all__ if name not in text] == ["__version__"]


@pytest.mark.parametrize("name", sorted(set(parttrack_cli.__all__) - {"__version__"}))
def test_every_public_name_has_an_example(name):
    assert ">>> " in getattr(parttrack_cli, name).__doc__


@pytest.mark.usefixtures("workplace")
@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_docstrings_work(module, monkeypatch, tmp_path):
    """Each docstring runs as if typed into a session of its own, in a folder with clip.mp4."""
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for docstring in doctest.DocTestFinder().find(import_module(module), extraglobs={"__name__": "__main__"}):
        (folder := tmp_path / docstring.name).mkdir()
        (folder / "clip.mp4").hardlink_to(tmp_path / "clip.mp4")
        monkeypatch.chdir(folder)
        runner.run(docstring)
    assert (runner.failures, runner.tries > 0) == (0, True)


@pytest.mark.usefixtures("workplace")
def test_track_gives_the_commands_rows(cli):
    Path("keys.csv").write_text("1,ball,20,30,40,50\n4,ball,22,30,40,50\n5,ball\n")
    printed = cli("track", "clip.mp4", "--box", "9,9,30,30", "--keys", "keys.csv", "--tracker", "frag").stdout
    keys = {"ball": {1: np.array([20, 30, 40, 50]), np.int64(4): (22, 30, 40, 50), 5: None}}
    for given in (keys, "keys.csv"):
        rows = parttrack_cli.track(Path("clip.mp4"), [(9, 9, 30, 30)], given, tracker="frag")
        pd.testing.assert_frame_equal(
            rows.astype({"object": str, "lost": int}), pd.read_csv(io.StringIO(printed)), check_dtype=False
        )


@pytest.mark.usefixtures("workplace")
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "no object has a key box"),
        ({"boxes": (9, 9, 30, 30)}, "four numbers"),
        ({"keys": {"a": {-1: (9, 9, 30, 30)}}}, "not a whole number"),
        ({"keys": {"a": (9, 9, 30, 30)}}, "by frame"),
        ({"keys": "none.csv"}, "No such file"),
    ],
)
def test_track_refuses_bad_input(arguments, words):
    with pytest.raises(InputError, match=words):
        parttrack_cli.track("clip.mp4", **arguments)


def test_every_name_is_there_and_none_is_loaded_early():
    assert all(getattr(parttrack_cli, name) and name in dir(parttrack_cli) for name in parttrack_cli.__all__)
    assert not hasattr(parttrack_cli, "nothing")
    code = "import sys, parttrack_cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_run_in_two_sections_has_one_row():
    store(Path("out"), [run("one", A), run("one", B, 30)], "both")
    store(Path("out"), [run("one", A), run("two", A, 10)], "first")
    table = load_results("out")
    assert table[["tracker", "set", "sequence", "overlap"]].to_numpy().tolist() == [
        ["one", "set", "A", 1],
        ["one", "set", "B", 0.5],
        ["two", "set", "A", 0.75],
    ]
    assert table.fps.tolist() == pytest.approx([100] * 3)


def test_boxes_come_with_their_truth_and_scores():
    passes = [Pass(0, boxes(10)), Pass(15, TRUTH[15:])]
    store("out", [run("t", A, 10), run("t", A, 30, variant="shift+1+0", shift=(1, 0))])
    store("out", [run("t", A, protocol="tre", passes=passes)])
    table = load_boxes("out", "t", "A")
    assert (table.frame.tolist(), table.overlap.tolist()) == ([*range(1, 21)], [1] * 10 + [0.5] * 10)
    np.testing.assert_array_equal(table[list("xywh")], boxes(10))
    assert load_boxes("out", "t", "set/A", repeat="shift+1+0").overlap.iloc[-1] == 0
    several = load_boxes("out", "t", "A", protocol="tre")
    assert several.groupby("pass").frame.agg(["first", "size"]).to_numpy().tolist() == [[1, 20], [16, 5]]


def test_a_wrong_name_is_answered_with_the_right_ones():
    first = run("t[k=1]", source("clip"))
    store("out", [first, run("t[k=1]", replace(first.source, key="other/clip"))])
    for arguments, options, message in [
        (("none", "t", "clip"), {}, "none holds no stored runs"),
        (("out", "t", "clip"), {}, r"choose from t\[k=1\]"),
        (("out", "t[k=1]", "Clap"), {}, "it has clip"),
        (("out", "t[k=1]", "clip"), {}, "other/clip, set/clip"),
        (("out", "t[k=1]", "set/clip"), {"repeat": "seed1"}, "one of exact"),
    ]:
        with pytest.raises(InputError, match=message):
            load_boxes(*arguments, **options)
    Store("out").path_of(first).write_text("")
    with pytest.raises(InputError, match="damaged"):
        load_results("out")
