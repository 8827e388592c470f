"""Runs the manual's `parttrack` commands on a miniature data root, and checks its links and figures."""

import re
import shlex
import tomllib
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from clips import scene

from parttrack_cli.media.encoder import video_writer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("results/README.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = (shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines())
    return [words[1:] for words in lines if words[:1] == ["parttrack"]]


def lay_out(images, truth, rows=None):
    frames, boxes = scene(6)
    for path in (Path(images), Path(truth)):
        path.parent.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, 1):
        cv2.imwrite(images.format(number), cv2.resize(frame, None, fx=2, fy=2))
    np.savetxt(truth, 2 * boxes[:rows], "%d", ",")


@pytest.fixture
def workplace():
    """All that the examples take for granted."""
    for name in ("david", "dollar"):
        lay_out(f"data-root/miltrack/{name}/imgs/img{{:05}}.png", f"data-root/miltrack/{name}/{name}_gt.txt")
        Path(f"data-root/miltrack/{name}/{name}_frames.txt").write_text("1,6")
    lay_out("data-root/otb/Crossing/img/{:04}.jpg", "data-root/otb/Crossing/groundtruth_rect.txt")
    lay_out("data-root/vot/bag/color/{:08}.jpg", "data-root/vot/bag/groundtruth.txt")
    video = "data-root/got10k/test/GOT-10k_Test_000001"
    lay_out(video + "/{:08}.jpg", f"{video}/groundtruth.txt", rows=1)
    Path(video).with_name("list.txt").write_text(Path(video).name)
    for folder in ("annotations", "boxes/MyTracker"):
        Path(folder).mkdir(parents=True)
        np.savetxt(f"{folder}/Crossing.txt", scene(6)[1], "%d", ",")
    with video_writer(Path("clip.mp4"), 25) as write:
        for frame in scene(6)[0]:
            write(cv2.resize(frame, (384, 288)))
    Path("template.py").write_text(blocks(ROOT / "docs/plugins.md", "python")[0])


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_work(page, cli, workplace):
    for words in commands(page):
        if words[0] != "check":
            result = cli(*words)
            assert result.exit_code == 0, (words, result.stderr)


@pytest.mark.parametrize("name", ["run", "check"])
def test_the_guide_to_the_paper_shows_real_output(name, cli, real):
    real("miltrack/david", "miltrack/dollar")
    guide = (ROOT / "docs/paper.md").read_text("utf-8")
    command, shown = re.search(
        f"```sh\nparttrack ({name} .*?)```\n\n```text\n(.*?)```", guide, re.DOTALL
    ).groups()
    result = cli(*shlex.split(command))
    assert result.exit_code == 0
    assert shown.removesuffix("...\n") in result.stdout


def test_the_readme_shows_the_published_averages_of_table_1():
    lines = (ROOT / "README.md").read_text("utf-8").splitlines()
    header, paper, ours = (
        next(re.findall(r"[\w.-]+", line.removeprefix(start)) for line in lines if line.startswith(start))
        for start in ("| Mean overlap |", "| The paper's |", "| Ours |")
    )
    published = pd.read_csv(ROOT / "results/paper/comparison.csv")
    averages = published.query("table == 'Table 1' and sequence == 'Average'")
    assert header == list(averages.tracker)
    assert paper == [f"{figure:.3f}" for figure in averages.paper]
    assert ours == [f"{figure:.3f}" for figure in averages.ours]


def test_the_requirements_without_opencv_are_the_other_dependencies():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    _comment, *listed = (ROOT / "requirements-without-opencv.txt").read_text("utf-8").splitlines()
    assert listed == [name for name in dependencies if not name.startswith("opencv")]


def test_the_manual_stays_short():
    manual = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    assert sum(len(page.read_text("utf-8").split()) for page in manual) <= 20_000


def test_stored_runs_can_be_read_as_shown(cli, capsys):
    cli("run", "--seq", "demo")
    exec(blocks(ROOT / "docs/formats.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("parttrack generated/demo (150, 4) 0.")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
