"""The paper's tables and figures."""

import re
import shutil
import subprocess

import msgspec
import numpy as np
import pytest
from stored_runs import (
    AWKWARD,
    FRAMES,
    TRUTH,
    boxes,
    find_frames,
    paper_source,
    report,
    rows,
    run,
    store,
    table,
)

from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.store import Catalog
from parttrack_cli.evaluation.store.locate import Locator
from parttrack_cli.evaluation.store.records import Pass, Snapshot
from parttrack_cli.paper import figures, published
from parttrack_cli.report.figures import charts

SIDE = ["parttrack-noparts", "parttrack-pegasos", published.LABELLED_PARTS]
DAVID, FACE, COKE = paper_source("david"), paper_source("faceocc2"), paper_source("coke", stand_in=True)


def with_parts(label, on, off=0):
    """With a snapshot of three candidates, of which the second is on the truth."""
    parts = boxes(off)[:, None] * [1, 1, 0.5, 0.5] + [[0, 0, 0, 0], [15, 10, 0, 0]]
    candidates = np.array([[TRUTH[0] + [dx, 0, 0, 0], *parts[0]] for dx in (10, 0, 30)])
    weights = {"u1": np.array([3.0, -4]), "u2": np.array([1.0, 0]), "v0": np.ones(2)}
    snapshot = Snapshot(5, weights, np.array([3.0, 2, 1]), candidates)
    return run(label, on, passes=[Pass(0, boxes(off), parts=parts)], snapshot=snapshot)


def save_all(folder):
    runs = [
        *(run("mine", on, 6) for on in (COKE, DAVID, FACE)),
        run("struck", DAVID, 30),
        run("struck", FACE, 30),
        *(with_parts("parttrack", on, off) for on, off in ((DAVID, 10), (FACE, 0), (COKE, 30))),
        run("parttrack-noparts", DAVID, 30),
        with_parts("parttrack-pegasos", DAVID, 30),
        with_parts(published.LABELLED_PARTS, DAVID),
    ]
    store(folder, runs, "paper", side=SIDE, missing=["threemen"])


@pytest.fixture
def out(tmp_path, sketched):
    save_all(tmp_path)
    report(tmp_path)
    return tmp_path


def test_a_table_has_the_thirteen_rows_and_the_papers_order_of_trackers(out):
    overlap = table(out / "table1_overlap.csv")
    labels = ["parttrack", "struck", "mine"]
    assert list(overlap) == [*published.THIRTEEN, "Average"]
    assert list(overlap["david"]) == [
        "sequence",
        *labels,
        *(f"{one}_sd" for one in labels),
        "source",
        "stand_in",
    ]
    assert (overlap["david"]["parttrack"], overlap["david"]["parttrack_sd"]) == ("0.75", "0.25")
    assert (overlap["coke"]["source"], overlap["coke"]["stand_in"]) == ("set/coke", "True")
    assert table(out / "table3_centre_error.csv")["david"]["struck"] == "15"
    assert table(out / "table4_success.csv")["david"]["parttrack"] == "0.5"


def test_what_is_missing_is_empty_and_stays_out_of_averages(out):
    overlap = table(out / "table1_overlap.csv")
    assert set(overlap["threemen"].values()) == {"threemen", ""}
    assert overlap["Average"]["parttrack"] == "0.75"
    assert overlap["coke"]["struck"] == overlap["Average"]["struck"] == ""
    notes = (out / "sections/paper-ope/notes.md").read_text()
    assert "threemen" in notes and "struck has no mean, as it has no run on coke" in notes


def test_markdown_and_latex_have_the_papers_look(out):
    markdown, latex = ((out / f"table1_overlap.{suffix}").read_text("utf-8") for suffix in ("md", "tex"))
    assert "| david | 0.75 ± 0.25 | 0.50 ± 0.50 | **0.83 ± 0.17** |" in markdown
    assert "| coke† |" in markdown and "coke is set/coke" in markdown
    assert r"david & 0.75$\pm$0.25 & 0.50$\pm$0.50 & \textbf{0.83$\pm$0.17} \\" in latex
    assert "| david | 5.0 ± 5.0 | 15.0 ± 15.0 | **3.0 ± 3.0** |" in (
        out / "table3_centre_error.md"
    ).read_text("utf-8")


def test_repeats_add_the_deviation_over_runs(tmp_path, sketched):
    runs = [run("ct", on, off, variant=f"seed{off}", seed=off) for on in (DAVID, FACE) for off in (0, 30)]
    store(tmp_path, runs, "paper")
    report(tmp_path)
    overlap = table(tmp_path / "table1_overlap.csv")
    assert [overlap["david"][f"ct{end}"] for end in ("", "_sd", "_sd_runs")] == ["0.75", "0.25", "0.353553"]
    assert overlap["Average"]["ct_sd_runs"] == "0.353553"
    assert [row["variant"] for row in rows(tmp_path / "runs.csv")] == ["seed0", "seed30"] * 2


def test_the_papers_average_covers_the_same_sequences_as_ours(out):
    cells = {(row["measure"], row["sequence"], row["tracker"]): row for row in rows(out / "comparison.csv")}
    david = cells["overlap", "david", "parttrack"]
    assert (david["ours"], david["paper"], david["difference"]) == ("0.75", "0.81", "-0.06")
    assert float(cells["overlap", "Average", "parttrack"]["paper"]) == pytest.approx((0.81 + 0.83 + 0.62) / 3)
    assert {tracker for _, _, tracker in cells} == {"parttrack", "struck"}
    assert "| david | 0.75 (0.81) | 0.50 (0.79) |" in (out / "comparison.md").read_text("utf-8")


def test_challenges_average_their_own_sequences(out):
    found = {(row["challenge"], row["measure"]): row for row in rows(out / "table2_challenges.csv")}
    light = found["Illumination", "overlap"]
    assert (light["parttrack"], light["struck"], light["sequences"]) == ("0.625", "", "david coke")
    assert found["Shape deformation", "overlap"]["parttrack"] == ""


def test_experiments_keep_ours_and_the_papers_apart(out):
    def cells(name, measure):
        found = [row for row in rows(out / f"{name}.csv") if row["sequence"] == "david"]
        return {row["variant"]: (row[measure], row[f"paper_{measure}"]) for row in found}

    assert cells("supp_table2_parts", "overlap") == {
        "without parts": ("0.5", "0.4"),
        "with parts": ("0.75", "0.81"),
    }
    assert cells("training", "success") == {"one stage": ("0.5", "0.57"), "two stages": ("0.5", "1")}
    assert cells("supp_table3_initialisation", "overlap")["model-labelled parts"] == ("1", "")
    assert len(rows(out / "runs.csv")) == 11


def test_the_captions_say_where_only_our_tracker_has_parts(out):
    assert all(
        "runs without parts on coke. parttrack has parts there" in (out / f"{name}.md").read_text("utf-8")
        for name in ("comparison", "table1_overlap", "table3_centre_error", "table4_success")
    )


def test_the_tables_show_the_tracker_as_the_paper_ran_it_too(out):
    store(out, [run(published.AS_PAPER, on, 10) for on in (DAVID, FACE, COKE)], "paper")
    report(out)
    assert list(table(out / "table1_overlap.csv")["coke"])[1:4] == ["parttrack", published.AS_PAPER, "struck"]
    assert "So does parttrack-as-paper" in (out / "table1_overlap.tex").read_text()
    printed = {
        row["tracker"]: row["paper"]
        for row in rows(out / "comparison.csv")
        if (row["sequence"], row["measure"]) == ("coke", "overlap")
    }
    assert printed == {"parttrack": "0.62", published.AS_PAPER: "0.62"}


def test_figures_are_given_the_runs_values(out, sketched):
    drawn = {draw.func: draw.args for draw in reversed(sketched)}
    panels, measure, _ = drawn[charts.over_time]
    assert measure == "centre_error"
    assert [panel.title for panel in panels] == ["faceocc2", "david", "coke†"]
    lines = {line.style.name: line for line in panels[1].lines}
    assert list(lines) == ["parttrack", "struck", "mine"]
    assert lines["struck"].x.tolist() == list(range(1, FRAMES + 1))
    assert lines["struck"].y.tolist() == [0] * 10 + [30] * 10
    assert [ranking.overlaps.tolist() for ranking in drawn[figures.draw_training][0]] == [[0.5, 1, 0]] * 2
    assert [part.tolist() for part in drawn[figures.draw_weights][2].values()] == [[3, -4], [1, 0]]


def test_a_variant_alone_gets_the_tables(tmp_path, sketched):
    store(tmp_path, [run("parttrack-noparts", DAVID)], "paper", side=SIDE)
    report(tmp_path)
    assert table(tmp_path / "table1_overlap.csv")["david"]["parttrack-noparts"] == "1"
    assert not list(tmp_path.glob("fig[2-5]*"))


def test_every_figure_is_drawn_and_frames_stay_under_pictures(tmp_path, monkeypatch):
    monkeypatch.setattr(Locator, "_find", find_frames)
    save_all(tmp_path)
    report(tmp_path)
    made = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*")}
    plain = "fig16_centre_error fig17_overlap fig2_weights fig3_training fig4_parts fig5_initialisation"
    pictures = "fig1_frames fig2_weights fig3_training fig5_initialisation strip_coke"
    assert made >= {f"{name}.{suffix}" for name in plain.split() for suffix in ("png", "pdf")}
    assert made >= {f"pictures/{name}.{suffix}" for name in pictures.split() for suffix in ("jpg", "pdf")}
    for path in tmp_path.glob("*.pdf"):
        content = path.read_bytes()
        assert b"/FontFile2" in content and not re.search(b"/Type3|/CreationDate|/Subtype /Image", content)

    report(tmp_path, pictures=False)
    assert not (tmp_path / "pictures").exists() and (tmp_path / "fig2_weights.png").exists()
    assert "image/jpeg" not in (tmp_path / "report.html").read_text("utf-8")


def test_latex_compiles_whatever_the_names(tmp_path, sketched, need):
    need(shutil.which("pdflatex"), "pdflatex")
    save_all(tmp_path)
    store(tmp_path, [run(label, DAVID) for label in (*AWKWARD, "λ≥Ω")], "paper")
    long = [msgspec.structs.replace(DAVID, key=f"set/{n}", alias=f"{AWKWARD[n % 5]}{n}") for n in range(50)]
    store(tmp_path, [run(label, on) for on in long for label in AWKWARD[3:]])
    report(tmp_path)
    tables = [path.relative_to(tmp_path) for path in tmp_path.rglob("*.tex")]
    body = "".join(rf"\input{{{path.as_posix()}}}\clearpage" for path in tables)
    (tmp_path / "all.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{graphicx}}\begin{{document}}{body}\end{{document}}"
    )
    command = ["pdflatex", "-halt-on-error", "-draftmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0 and b"too large" not in done.stdout, done.stdout[-2000:]


def test_a_variant_from_older_code_is_not_compared(tmp_path, sketched):
    older = run("parttrack-noparts", DAVID, code="older")
    store(tmp_path, [run("parttrack", DAVID), older], "paper", side=SIDE)
    report(tmp_path)
    assert (tmp_path / "table1_overlap.csv").exists() and not list(tmp_path.glob("*_parts.*"))


def test_the_comparison_survives_a_newer_version_that_has_not_finished_the_table(tmp_path, sketched):
    save_all(tmp_path)
    store(tmp_path, [run("parttrack", DAVID, code="edited")], "paper")
    report(tmp_path)
    assert table(tmp_path / "table1_overlap.csv")["Average"]["parttrack@1"] == "0.75"
    assert "parttrack is parttrack@1" in (tmp_path / "comparison.md").read_text("utf-8")


def test_a_running_mean_goes_by_frames_and_not_by_points():
    frames, values = np.array([1.0, 2, 3, 10]), np.array([0.0, 3, 6, 1])
    assert metrics.running_mean(frames, values, 2).tolist() == [1.5, 3, 4.5, 1]


def test_the_comparison_finds_a_version_that_has_a_name(tmp_path, sketched):
    with Catalog.editing(store(tmp_path, [run("parttrack", DAVID)], "paper")) as catalog:
        for version in catalog.versions.values():
            version.name = "baseline"
    report(tmp_path)
    assert "baseline" in table(tmp_path / "table1_overlap.csv")["david"]
    assert "Here parttrack is parttrack@1" in (tmp_path / "comparison.md").read_text("utf-8")
