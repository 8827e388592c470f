"""The samples were written by the first release of each format, and must never be regenerated."""

import csv
import shutil
from pathlib import Path

import pytest
from report.conftest import sketched  # noqa: F401

from parttrack_cli import load_boxes, load_results
from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.sections.outlines import stored_sections
from parttrack_cli.evaluation.store import Store

HERE = Path(__file__).parent


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_run_of_format_1_opens():
    (section,), damaged = stored_sections(Store(HERE / "format1"))
    (run,) = section.cells["parttrack", "clips/square"].runs
    assert (damaged, run.format, run.passes[0].parts.shape) == ([], 1, (4, 4, 4))
    assert run.passes[0].boxes[-1].tolist() == [16, 30, 48, 48]
    assert metrics.score(run)["overlap"] == 1


@pytest.mark.parametrize("sample", ["format1-folder", "format2-folder"])
def test_a_whole_folder_opens_with_the_figures_that_it_had(sample):
    """It comes from `eval` with repeats, `eval` with resets, `run`, `score` and `report`."""
    folder = HERE / sample
    sections, damaged = stored_sections(Store(folder))
    assert (len(sections), damaged, len(load_results(folder))) == (4, [], len(rows(folder / "runs.csv")))
    for section in sections:
        name = f"{section.request.name}-{section.request.protocol}"
        printed = rows(folder / "sections" / name / "summary.csv")
        assert [row["tracker"] for row in printed] == list(section.totals)
        # Release 0.1.0 had its own definition of the reset protocol's accuracy.
        for measure in ["failures"] if section.request.protocol == "reset" else section.rules.headline:
            ours = [total[measure] for total in section.totals.values()]
            assert ours == pytest.approx([float(row[measure]) for row in printed], abs=1e-6)
    (box_file,) = folder.glob("runs/frag/*/ope-exact/b.txt")
    boxes = load_boxes(folder, "frag", "b")[list("xywh")].to_numpy().tolist()
    assert boxes == [list(map(float, line.split(","))) for line in box_file.read_text().split()]


@pytest.mark.usefixtures("sketched")
def test_a_folder_of_format_1_takes_new_runs_and_a_new_report(cli):
    out = shutil.copytree(HERE / "format1-folder", Path("out"))
    old = {path: path.read_bytes() for path in out.glob("runs/*/*/*/*")}
    for name in ("New", "truth"):
        Path(name).mkdir()
        Path(name, "x.txt").write_text("1,1,9,9\n" * 3)
    assert cli("score", "New", "--truth", "truth", "--out", out).exit_code == 0
    assert cli("report", out, "--no-pictures").exit_code == 0
    assert len(rows(out / "results.csv")) == len(rows(out / "runs.csv")) == 14
    assert old == {path: path.read_bytes() for path in old}
