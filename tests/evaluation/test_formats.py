"""The samples were written by the first release of each format, and must never be regenerated."""

import csv
import shutil
from pathlib import Path

import pytest
from clips import PLUGINS, write_clip
from report.conftest import sketched  # noqa: F401
from stored_runs import means, sections

from parttrack_cli import load_boxes, load_results
from parttrack_cli.evaluation import metrics

HERE = Path(__file__).parent


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_run_of_format_1_opens():
    (run,) = sections(HERE / "format1")["clips"].load("parttrack", "clips/square")
    assert (run.format, run.passes[0].parts.shape) == (1, (4, 4, 4))
    assert run.passes[0].boxes[-1].tolist() == [16, 30, 48, 48]
    assert metrics.score(run)["overlap"] == 1


@pytest.mark.parametrize("sample", ["format1-folder", "format2-folder", "format3-folder"])
def test_a_whole_folder_opens_with_the_figures_that_it_had(sample):
    """It comes from `eval` with repeats, `eval` with resets, `run`, `score` and `report`."""
    folder = HERE / sample
    (each_run,) = folder.glob("*.csv")
    assert (len(sections(folder)), len(load_results(folder))) == (4, len(rows(each_run)))
    for section in sections(folder).values():
        name = f"{section.name}-{section.protocol}"
        printed = rows(folder / "sections" / name / "summary.csv")
        totals = [section.totals[row["tracker"]] for row in printed]
        # Release 0.1.0 had its own definition of the reset protocol's accuracy.
        for measure in ["failures"] if section.protocol == "reset" else section.rules.headline:
            ours = [total[measure] for total in totals]
            assert ours == pytest.approx([float(row[measure]) for row in printed], abs=1e-6)
    (box_file,) = folder.glob("runs/frag/*/ope-exact/b.txt")
    boxes = load_boxes(folder, "frag", "b")[list("xywh")].to_numpy().tolist()
    assert boxes == [list(map(float, line.split(","))) for line in box_file.read_text().split()]


@pytest.mark.usefixtures("sketched")
@pytest.mark.parametrize("sample", ["format1-folder", "format2-folder"])
def test_an_old_folder_keeps_its_files_and_its_means_through_new_commands(cli, sample):
    out = shutil.copytree(HERE / sample, Path("parttrack-out"))
    shutil.rmtree(out / "sections")
    (out / "runs.csv").unlink()
    old = {path: path.read_bytes() for path in [*out.glob("runs/*/*/*/*"), *out.glob("suites/*")]}
    before = means()
    Path("still.py").write_text(PLUGINS)
    for name in "ab":
        write_clip(Path("clips", name), count=3)
    result = cli("eval", "--suite", "clips", "--tracker", "still.py:Still", "--tracker", "frag")
    assert "Still is a new version: since Still@1, it was stored by an earlier release" in result.stderr
    after = {
        title: {label.removesuffix("@1"): mean for label, mean in own.items()}
        for title, own in means().items()
    }
    assert after.pop("clips").keys() == {"Still", "frag"}
    assert {title.replace("clips-1", "clips"): own for title, own in after.items()} == before
    assert len(rows(out / "results.csv")) == len(rows(HERE / sample / "runs.csv")) + 4
    assert old == {path: path.read_bytes() for path in old}
    assert cli("clean", "Still@1", "--yes").exit_code == 0
    assert "Still@1" not in set(load_results().tracker) and not list(out.glob("runs/Still/clips-48c20ea4"))
