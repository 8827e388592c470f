import json
import shutil
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from clips import PLUGINS, scene

from parttrack_cli.evaluation.sections import sections
from parttrack_cli.evaluation.store import Store

ROWS = ["10,10,20,20", "12,10,20,20", "14,10,20,20"]


def write(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("\n".join(rows) + "\n")


@pytest.fixture
def published(real):
    return real("published") / "published"


@pytest.fixture
def score(cli):
    def call(results, truth="truth", *extra):
        result = cli("score", results, "--truth", truth, "--json", *extra)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    write("truth/Alpha.txt", ROWS)
    write("truth/Beta.txt", ROWS)
    return call


def test_published_boxes_get_their_published_scores(cli, score, published):
    boxes, truth = published / "otb100-boxes", published / "otb100-truth"
    refused = cli("score", boxes / "Struck", "--truth", truth)
    assert refused.exit_code == 2
    assert all(word in refused.stderr for word in ("ClifBar", "329", "472", "--allow-short"))
    rows = {row["tracker"]: row for row in score(boxes, truth, "--allow-short")}
    expected = {"Struck": 0.462, "KCF": 0.477, "ECO-HC": 0.643, "SiamRPN++": 0.695}
    assert {name: rows[name]["auc"] for name in expected} == pytest.approx(expected, abs=0.002)
    assert (rows["Struck"]["precision"], rows["Struck"]["sequences"]) == (
        pytest.approx(0.640, abs=0.002),
        100,
    )


@pytest.mark.parametrize(
    ("count", "says"), [(354, "from frame 1"), (349, "from frame 6"), (350, "349 (or 354)")]
)
def test_tiger1_has_two_lengths(cli, count, says):
    rows = [f"{10 + 30 * (n % 2)},10,20,20" for n in range(354)]
    write("truth/Tiger1.txt", rows)
    write("mine/Tiger1.txt", rows[-count:])
    result = cli("score", "mine", "--truth", "truth", "--json")
    assert says in result.stderr
    assert result.exit_code == 2 if count == 350 else json.loads(result.stdout)["overlap"] == 1


def test_a_long_file_is_never_cut(cli, score):
    write("mine/Alpha.txt", ROWS * 2)
    result = cli("score", "mine", "--truth", "truth", "--allow-short")
    assert result.exit_code == 2
    assert "has 6 rows, but the annotation has 3" in result.stderr


def test_the_toolkits_layouts_and_their_times(score):
    for name in ("Alpha", "Beta"):
        write(f"all/got10k/{name}.txt", ROWS)
        write(f"all/got10k/times/{name}_time.txt", ["1", "0.1", "0.1"])
        write(f"all/pytracking/{name.lower()}.txt", [row.replace(",", "\t") for row in ROWS])
        write(f"all/pytracking/{name.lower()}_time.txt", ["1", "0.1", "0.1"])
        write(f"all/repeats/{name}/{name}_001.txt", ROWS)
        write(f"all/repeats/{name}/{name}_002.txt", [ROWS[0], "90,90,5,5", "90,90,5,5"])
        write(f"all/repeats/{name}/{name}_time.txt", ["1,1", "0.1,0.1", "0.1,0.1"])
    rows = score("all")
    assert [row["overlap"] for row in rows] == pytest.approx([1, 1, 2 / 3])
    assert [row["fps"] for row in rows] == pytest.approx([10] * 3)


def test_missing_results_are_named(score):
    write("mine/Alpha.txt", ROWS)
    assert (score("mine")["sequences"], score("mine")["missing"]) == (1, ["Beta"])


def test_two_files_for_one_sequence_are_refused(cli, score):
    write("mine/Alpha.txt", ROWS)
    write("mine/Alpha_001.txt", ROWS)
    assert "both results" in cli("score", "mine", "--truth", "truth").stderr


def test_rules_pick_the_benchmark(score):
    write("truth/Alpha.txt", [*ROWS[:2], "0,0,0,0"])
    write("mine/Alpha.txt", ROWS)
    assert score("mine")["success"] == pytest.approx(2 / 3)
    assert score("mine", "truth", "--rules", "paper")["success"] == 1


def test_imported_boxes_join_our_runs_and_exports_score_the_same(cli, score):
    frames, boxes = scene(8)
    folder = Path("data-root/otb/Crossing")
    (folder / "img").mkdir(parents=True)
    for number, frame in enumerate(frames, 1):
        cv2.imwrite(str(folder / f"img/{number:04}.jpg"), frame)
    np.savetxt(folder / "groundtruth_rect.txt", boxes + np.array([1, 1, 0, 0]), "%d", ",")
    shutil.copy(folder / "groundtruth_rect.txt", "truth/Crossing.txt")
    (ours,) = json.loads(cli("eval", "--suite", "otb", "--tracker", "ct", "--no-report", "--json").stdout)
    assert cli("export", "exported").exit_code == 0
    assert score("exported/ct")["auc"] == pytest.approx(ours["auc"])
    store = Store(Path("parttrack-out"))
    section = next(one for one in sections(store.runs()[0], store.listings()[0]) if one.title == "otb")
    assert section.complete == ["ct", "ct (imported)"]
    assert (
        "not a suite of"
        in cli("export", "a.zip", "--format", "got10k-zip", "--suite", "otb", "--tracker", "ct").stderr
    )


V1 = "GOT-10k_Test_000001"
SUBMISSIONS = [
    (
        "got10k-test",
        f"got10k/test/{V1}/{{:08}}.jpg",
        f"got10k/test/{V1}/groundtruth.txt",
        [f"{V1}/{V1}_001.txt", f"{V1}/{V1}_time.txt"],
    ),
    ("trackingnet", "trackingnet/TEST/frames/V1/{}.jpg", "trackingnet/TEST/anno/V1.txt", ["V1.txt"]),
]


@pytest.mark.parametrize(("suite", "images", "truth", "members"), SUBMISSIONS)
def test_submissions(cli, suite, images, truth, members):
    Path("mine.py").write_text(PLUGINS)
    write(f"data-root/{truth}", ["10,30,48,48"])
    write("data-root/got10k/test/list.txt", [V1])
    for number, frame in enumerate(scene(4)[0], suite != "trackingnet"):
        path = Path("data-root", images.format(number))
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), frame)
    assert (
        "Nothing to score"
        in cli("eval", "--suite", suite, "--tracker", "mine.py:Still", "--no-report").stdout
    )
    assert cli("export", "it.zip", "--format", f"{suite.partition('-')[0]}-zip").exit_code == 0
    with zipfile.ZipFile("it.zip") as archive:
        assert archive.namelist() == members
        assert archive.read(members[0]).decode() == "10,30,48,48\n" * 4


def test_vot_reset_results(cli, score):
    write("truth/Alpha.txt", ROWS[:1] * 30)
    half = "10,10,10,20"
    write("mine/baseline/Alpha/Alpha_001.txt", ["1", *[half] * 11, "2", *"0000", "1", *ROWS[:1] * 12])
    row = score("mine", "truth", "--rules", "vot")
    assert (row["protocol"], row["failures"], row["accuracy"]) == (
        "reset",
        1,
        pytest.approx((2 * 11 / 21 + 3) / 5),
    )
    write("mine/baseline/Alpha/Alpha_001.txt", ["1", "2", half])
    assert "line 3" in cli("score", "mine", "--truth", "truth", "--rules", "vot").stderr


def test_folders_of_one_name_keep_their_own_runs(score):
    write("old/mine/Alpha.txt", ROWS)
    write("new/mine/Alpha.txt", ROWS[:1] * 3)
    labels = [score(folder)["tracker"] for folder in ("old/mine", "new/mine", "old/mine")]
    assert labels == ["mine", "new/mine", "mine"]
