"""What every section gets: summary, differences, tables by sequence and attribute, and plots."""

import dataclasses
import io
import re

import numpy as np
import pytest
from matplotlib.text import Text
from PIL import Image
from stored_runs import AWKWARD, TRUTH, boxes, report, rows, run, source, store, table

from parttrack_cli.evaluation.store.records import Pass
from parttrack_cli.report.figures import charts, elements
from parttrack_cli.report.figures.styles import short, styles_for

A, B = source("A", attributes=("OCC", "IV")), source("B", attributes=("OCC",))


def test_summary_differences_and_attributes(tmp_path, sketched):
    store(tmp_path, [run("poor", A, 30), run("poor", B, 30), run("good", A), run("good", B, 30, fps=50)])
    report(tmp_path)
    folder = tmp_path / "sections/suite-ope"
    summary = table(folder / "summary.csv")
    assert list(summary) == ["good", "poor"]
    assert [summary["good"][f"success{end}"] for end in ("", "_low", "_high")] == ["0.75", "0.5", "1"]
    assert float(summary["good"]["fps"]) == pytest.approx(200 / 3)
    assert summary["good"]["rules"] == "OTB"
    (pair,) = rows(folder / "differences.csv")
    assert [pair[key] for key in ("tracker", "versus", "success", "success_low")] == [
        "good",
        "poor",
        "0.25",
        "0",
    ]
    attributes = table(folder / "attributes_success.csv")
    assert [(row["sequences"], row["good"]) for row in attributes.values()] == [("1", "1"), ("2", "0.75")]
    assert [row["good"] for row in rows(folder / "sequences_success.csv")] == ["1", "0.5", "0.75"]
    assert {path.stem for path in folder.glob("*.pdf")} == {"success", "precision", "speed"}


@pytest.mark.parametrize(
    ("rules", "words", "plots"),
    [
        ("got10k", "| Tracker | AO | SR 0.5 | SR 0.75 |", {"success", "precision"}),
        ("lasot", "by the rules of LaSOT", {"success", "precision", "normalised_precision"}),
    ],
)
def test_each_benchmark_keeps_its_own_names_and_plots(tmp_path, sketched, rules, words, plots):
    store(tmp_path, [run("one", source("A", rules), fps=None)])
    report(tmp_path)
    assert words in (tmp_path / "sections/suite-ope/summary.md").read_text("utf-8")
    assert {path.stem for path in tmp_path.glob("sections/*/*.png")} == plots


def test_the_reset_protocol_is_accuracy_against_failures(tmp_path):
    twice = [Pass(0, boxes(30, since=2)[:3], failed=True), Pass(7, TRUTH[7:])]
    on = source("A", "vot")
    store(
        tmp_path, [run("falls", on, protocol="reset", passes=twice), run("holds", on, 10, protocol="reset")]
    )
    report(tmp_path)
    summary = table(tmp_path / "sections/suite-reset/summary.csv")
    assert [(row["accuracy"], row["failures"]) for row in summary.values()] == [("1", "1"), ("0.512195", "0")]
    assert [path.stem for path in tmp_path.glob("sections/*/*.png")] == ["accuracy_failures"]
    assert '"failure": 3' in (tmp_path / "report.html").read_text("utf-8")


def test_what_is_left_out_is_named(tmp_path, sketched):
    short = run("short", A, passes=[Pass(0, TRUTH[:15])])
    store(tmp_path, [run("whole", A), run("whole", B), short], missing=["C"])
    notes = report(tmp_path)
    assert notes == [
        "suite: Missing, and left out of every mean: C.",
        "suite: short has no mean, as it has no run on B.",
        "suite: A is scored on 15 frames, not 20, for short.",
    ]
    assert list(table(tmp_path / "sections/suite-ope/summary.csv")) == ["whole"]
    assert table(tmp_path / "sections/suite-ope/sequences_auc.csv")["Overall"]["short"] == ""
    assert all(
        note.removeprefix("suite: ") in (tmp_path / "report.html").read_text("utf-8") for note in notes
    )


def test_a_test_set_has_nothing_to_score(tmp_path):
    hidden = np.vstack([TRUTH[:1], TRUTH[1:] * np.nan])
    store(tmp_path, [run("one", source("A", "got10k", hidden))])
    report(tmp_path)
    assert [path.name for path in (tmp_path / "sections/suite-ope").iterdir()] == ["notes.md"]
    assert "Nothing to score for one" in (tmp_path / "report.html").read_text("utf-8")


def test_sections_and_sequences_of_one_name_stay_apart(tmp_path, sketched):
    twin = type(A)("other/A", A.annotation, frames="other")
    store(tmp_path, [run("one", A), run("one", twin, 30)], "x-tre")
    store(tmp_path, [run("one", A, protocol="tre")], "x")
    report(tmp_path)
    assert list(table(tmp_path / "sections/x-tre-ope/sequences_auc.csv")) == ["set/A", "other/A", "Overall"]
    assert (tmp_path / "sections/x-tre/summary.csv").exists()
    assert all(auc in (tmp_path / "benchmarks.md").read_text("utf-8") for auc in ("0.714", "0.952"))


def test_names_stay_text_and_stay_inside(tmp_path, sketched):
    out = tmp_path / "a/b/out"
    store(out, [run(label, source(name)) for label in AWKWARD for name in AWKWARD], "../../runs")
    report(out)
    assert all(path.is_relative_to(out) for path in tmp_path.rglob("*") if path.is_file())
    (folder,) = (out / "sections").iterdir()
    found = table(folder / "sequences_auc.csv")
    assert list(found)[:-1] == list(found["Overall"])[1:] == ["'=1+1", *AWKWARD[1:]]
    markdown = (folder / "sequences_auc.md").read_text("utf-8")
    assert r"| \<img src=x onerror=alert(1)\> | \_a\$b^{\$\|\*\&%\#\\ |" in markdown


def test_names_stay_text_in_figures():
    styles = list(styles_for([*AWKWARD, "跟踪"], {}, {}).values())
    lines = [charts.Line(style, np.arange(2.0), np.zeros(2)) for style in styles]
    figures = []

    def draw():
        figures.append(charts.over_time([charts.Panel(AWKWARD[2], 2, lines)], "overlap"))
        return figures[0]

    elements.render(draw, ["png"])
    assert {text.get_text() for text in figures[0].findobj(Text)} >= set(AWKWARD)


def test_attributes_get_a_radar_chart_and_a_success_plot_each(tmp_path, sketched):
    third = source("C", attributes=("a/b",))
    store(tmp_path, [run("one", on, off) for on, off in ((A, 0), (B, 30), (third, 10))])
    report(tmp_path)
    made = {path.stem.partition("~")[0] for path in tmp_path.glob("sections/*/attributes/*.pdf")}
    assert made == {"radar", "success_IV", "success_OCC", "success_a_b"}
    drawn = {draw.args[1].title: draw for draw in sketched}
    (line,), _, spokes = drawn["Success AUC by attribute on suite"].args
    by_attribute = table(tmp_path / "sections/suite-ope/attributes_auc.csv")
    assert spokes == ["IV (1)", "OCC (2)", "a/b (1)"]
    assert line.y == pytest.approx([float(row["one"]) for row in by_attribute.values()], abs=1e-6)
    (line,) = drawn["Success with OCC (2 sequences) on suite"].args[0]
    assert (line.y[10], line.style.name) == (0.75, "one [0.714]")


@pytest.mark.parametrize("name", ["t{}", "a_tracker[with=some,long=settings,seed={}]"])
def test_a_plot_with_its_legend_fits_one_column(name):
    styles = styles_for([f"{short(name.format(number))} [0.123]" for number in range(16)], {}, {}).values()
    lines = [charts.Line(style, np.arange(2.0), np.zeros(2)) for style in styles]
    texts = charts.Texts(
        "Normalised precision on UAV123@10fps (2 of 123 sequences)", "x", "y", "A note. " * 20
    )
    (png,) = elements.render(lambda: charts.curves(lines, texts, (1, 1), None), ["png"])
    assert Image.open(io.BytesIO(png)).width / elements.DPI < 3.45


@pytest.mark.parametrize(
    ("protocol", "lead", "plots"),
    [("anchors", "eao", {"eao", "accuracy_robustness"}), ("longterm", "f_score", {"precision_recall"})],
)
def test_vots_other_protocols_get_their_own_plots(tmp_path, protocol, lead, plots):
    truth = np.tile(TRUTH[0], (800, 1))
    late = truth + (np.arange(800)[:, None] >= 400) * [30, 0, 0, 0]
    passes = {
        "holds": [Pass(0, truth, confidence=np.ones(800))],
        "falls": [Pass(0, late, confidence=np.ones(800))],
    }
    on = source("A", "vot", truth)
    store(tmp_path, [run(label, on, protocol=protocol, passes=own) for label, own in passes.items()])
    report(tmp_path)
    summary = table(tmp_path / f"sections/suite-{protocol}/summary.csv")
    assert float(summary["holds"][lead]) > 0.99 > 0.9 > float(summary["falls"][lead])
    assert {path.stem for path in tmp_path.glob("sections/*/*.png")} == plots
    assert re.findall(r'"failure": (\d+)', (tmp_path / "report.html").read_text("utf-8")) == ["401"]


def test_tables_and_plots_say_what_they_cover_and_who_was_tuned(tmp_path, sketched):
    runs = [run(label, otb_source(name)) for label in ("plus", "other") for name in ("Bird2", "Walking")]
    store(tmp_path, runs, missing=[f"absent{number}" for number in range(98)])
    report(tmp_path)
    for path in [*tmp_path.glob("sections/*/*.tex"), tmp_path / "benchmarks.tex"]:
        assert "2 of the 100 sequences" in path.read_text() and r"$^\ddagger$" in path.read_text(), path
    by_sequence = (tmp_path / "sections/suite-ope/sequences_auc.md").read_text("utf-8")
    assert "| plus‡ | other |" in by_sequence and "| Bird2‡ |" in by_sequence and "| Walking |" in by_sequence
    assert table(tmp_path / "sections/suite-ope/summary.csv")["plus"]["tuned_sequences"] == "1"
    for draw in sketched:
        assert "2 of the 100" in draw.args[1].note and "plus was tuned on Bird2" in draw.args[1].note
    assert (tmp_path / "report.html").read_text("utf-8").count("absent") < 12


def test_every_sequence_that_any_tracker_was_tuned_on_is_marked(tmp_path, sketched):
    store(
        tmp_path,
        [run(one, otb_source(name)) for one in ("plus", "parttrack") for name in ("Bird2", "Skater")],
    )
    report(tmp_path)
    assert "| Skater‡ |" in (tmp_path / "sections/suite-ope/sequences_auc.md").read_text("utf-8")


def otb_source(name):
    made = source(name)
    return type(made)(f"otb/{name}", dataclasses.replace(made.annotation, set="otb"))
