import json
import os
import shutil
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
from clips import scene
from stored_runs import means
from stored_runs import sections as stored

from parttrack_cli import InputError, score_boxes
from parttrack_cli.evaluation.store import Store

ROWS = ["10,10,20,20", "12,10,20,20", "14,10,20,20"]


def write(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("\n".join(rows) + "\n")


def snapshot(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and "lock" not in path.name)
    return {path: path.read_bytes() for path in paths}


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


def test_a_long_file_is_cut_only_where_the_benchmark_cuts_it(cli, score):
    write("mine/Alpha.txt", ROWS * 2)
    result = cli("score", "mine", "--truth", "truth", "--allow-short")
    assert result.exit_code == 2
    assert "has 6 rows, but the annotation has 3" in result.stderr
    write("mine/Alpha_time.txt", ["0.1"] * 6)
    for rules in ("lasot", "lasot-ext", "tnl2k", "trackingnet"):
        result = cli("score", "mine", "--truth", "truth", "--rules", rules, "--json")
        assert "cut from 6 rows to the annotation's 3" in result.stderr
        assert [json.loads(result.stdout)[key] for key in ("overlap", "fps")] == pytest.approx([1, 10])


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


def test_pytrackings_numbered_folders_are_repeats_and_numbered_models_are_not(score):
    for folder in ("dimp_000", "dimp_001", "vit_256", "vit_384", "gap_000", "gap_001"):
        for name in ("Alpha", "Beta"):
            write(f"all/{folder}/{name}.txt", ROWS if folder.endswith("0") else [ROWS[0], *["90,90,5,5"] * 2])
            write(f"all/{folder}/{name}_time.txt", ["0.1" if folder.endswith("0") else "0.3"] * 3)
    Path("all/gap_001/Beta.txt").unlink()
    rows = {row["tracker"]: (row["repeats"], row["overlap"], row["fps"]) for row in score("all")}
    assert list(rows) == ["dimp", "vit_256", "vit_384"]
    assert rows["dimp"] == pytest.approx((2, 2 / 3, 5))


@pytest.mark.parametrize(
    ("header", "row", "says"),
    [
        ("x1,y1,x2,y2", "{0},10,{1},30", "corners"),
        ("cx,cy,w,h", "{2},20,20,20", "centre"),
    ],
)
def test_corners_and_centres_need_their_header(cli, score, header, row, says):
    rows = [row.format(x, x + 20, x + 10) for x in (10, 12, 14)]
    write("mine/Alpha.txt", rows)
    result = cli("score", "mine", "--truth", "truth")
    assert (result.exit_code, says in result.stderr) == (2, True)
    with pytest.raises(InputError, match=says):
        score_boxes(*(np.loadtxt(f"{folder}/Alpha.txt", delimiter=",") for folder in ("mine", "truth")))
    write("mine/Alpha.txt", [header, *rows])
    assert score("mine")["overlap"] == 1


@pytest.mark.parametrize("header", [[], ["x1 y1 x2 y2 x3 y3 x4 y4"]])
def test_eight_values_are_four_corners(score, header):
    write("mine/Alpha.txt", header + [f"{x} 10 {x + 20} 10 {x + 20} 30 {x} 30" for x in (10, 12, 14)])
    assert score("mine")["overlap"] == 1


@pytest.mark.parametrize("row", ["10,5,10,5,20,0,20,0", "10,10,30,10,10,30,30,30"])
def test_eight_values_that_do_not_go_round_the_target_are_refused(cli, score, row):
    write("mine/Alpha.txt", [row] * 3)
    assert "first polygon is not the target" in cli("score", "mine", "--truth", "truth").stderr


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
    assert score("mine", "truth", "--rules", "otb")["success"] == pytest.approx(2 / 3)
    assert (score("mine")["rules"], score("mine")["success"]) == ("plain", 1)


def test_imported_boxes_join_our_runs_and_exports_score_the_same(cli, score):
    frames, boxes = scene(8)
    folder = Path("data-root/otb/Crossing")
    (folder / "img").mkdir(parents=True)
    for number, frame in enumerate(frames, 1):
        cv2.imwrite(str(folder / f"img/{number:04}.jpg"), frame)
    np.savetxt(folder / "groundtruth_rect.txt", boxes + np.array([1, 1, 0, 0]), "%d", ",")
    shutil.rmtree("truth")
    write("truth/Crossing.txt", (folder / "groundtruth_rect.txt").read_text().split())
    (ours,) = json.loads(cli("eval", "--suite", "otb", "--tracker", "ct", "--no-report", "--json").stdout)
    assert cli("export", "exported").exit_code == 0
    assert score("exported/ct", "truth", "--rules", "otb")["auc"] == pytest.approx(ours["auc"])
    assert stored()["otb"].complete == ["ct", "ct (imported)"]
    assert (
        "not a suite of"
        in cli("export", "a.zip", "--format", "got10k-zip", "--suite", "otb", "--tracker", "ct").stderr
    )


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


def test_a_tracker_keeps_its_name_from_one_truth_to_the_next(score):
    write("other/Gamma.txt", ROWS)
    write("a/mine/Alpha.txt", ROWS)
    write("b/mine/Gamma.txt", ROWS)
    assert [score("a/mine")["tracker"], score("b/mine", "other")["tracker"]] == ["mine", "mine"]


def test_a_tracker_that_lacks_a_sequence_or_a_repeat_has_no_mean(cli, score):
    other = ROWS[:1] * 3
    for name in ("Alpha", "Beta"):
        write(f"all/whole/{name}.txt", ROWS)
        for number in (1, 2):
            write(f"all/same/{name}/{name}_00{number}.txt", ROWS)
            write(f"all/seeds/{name}/{name}_00{number}.txt", ROWS if number == 1 else other)
    write("all/easy/Alpha.txt", ROWS)
    write("all/same/Alpha/Alpha_003.txt", other)  # toolkits stop repeating where the runs are all the same
    write("all/seeds/Alpha/Alpha_003.txt", other)
    result = cli("score", "all", "--truth", "truth", "--json")
    assert {row["tracker"]: row["sequences"] for row in json.loads(result.stdout)} == {"whole": 2, "same": 2}
    assert "easy has no mean" in result.stderr
    assert "seeds has no mean" in result.stderr
    assert stored()["truth"].complete == ["same", "whole"]
    assert cli("score", "all/seeds", "--truth", "truth").exit_code == 2
    assert "easy is not exported" in cli("export", "ex").stderr
    assert sorted(path.name for path in Path("ex").iterdir()) == ["same", "whole"]


def test_two_truths_keep_their_own_results_and_so_does_a_corrected_one(score):
    write("second/truth/Alpha.txt", ROWS[:1] * 3)
    for tracker in "AB":
        write(f"{tracker}/Alpha.txt", ROWS)
    expected = sorted([score("A")["overlap"], score("A", "second/truth")["overlap"]])
    assert sorted(one.totals["A"]["overlap"] for one in stored().values()) == expected
    assert expected[0] < expected[1]
    write("truth/Alpha.txt", ROWS[::-1])
    assert score("B")["tracker"] == "B"
    assert sorted(one.complete for one in stored().values()) == [["A"], ["A"], ["B"]]


def test_scoring_a_changed_folder_makes_a_new_version(score):
    write("mine/Alpha/Alpha_001.txt", ROWS)
    write("mine/Alpha/Alpha_002.txt", ROWS[:1] * 3)
    score("mine")
    Path("mine/Alpha/Alpha_002.txt").unlink()
    assert score("mine")["overlap"] == stored()["truth"].totals["mine"]["overlap"] == 1
    assert means()["truth"]["mine@1"] < 1
    assert (score("mine")["version"], len(Store("parttrack-out").runs()[0])) == ("mine@2", 3)


def test_a_score_that_stops_halfway_stores_nothing(cli, score):
    for name in ("A/Alpha", "A/Beta", "B/Alpha"):
        write(f"all/{name}.txt", ROWS)
    score("all/A")
    before = snapshot("parttrack-out")
    write("all/A/Alpha.txt", ROWS[:1] * 3)
    write("all/B/Beta.txt", ["1,2,3"])
    assert cli("score", "all", "--truth", "truth").exit_code == 2
    assert snapshot("parttrack-out") == before


def test_pytrackings_prefixes_and_short_time_files(score):
    for name in ("Alpha", "Beta"):
        write(f"mine/tpl_{name}.txt", ROWS)
        write(f"mine/tpl_{name}_time.txt", ["0.5", "0.5"])
    assert (score("mine")["sequences"], score("mine")["fps"]) == (2, 2)
    write("mine/Alpha.txt", ROWS[:1] * 3)  # another benchmark's sequence of the same name
    assert score("mine", "truth", "--rules", "tc128")["overlap"] == 1
    assert score("mine", "truth", "--rules", "otb")["missing"] == ["Beta"]


@pytest.mark.parametrize("rows", [["1,5", "0,25", "0,25"], ["seconds", "1.5", "0.25", "2.5e-1", ""]])
def test_time_files_as_people_save_them(score, rows):
    write("mine/Alpha.txt", ROWS)
    write("mine/times/Alpha_time.txt", rows)
    assert score("mine")["fps"] == score("mine/Alpha.txt")["fps"] == 4


def test_a_comma_in_a_time_file_is_decimal_only_for_a_single_repeat(score):
    write("mine/Alpha/Alpha_001.txt", ROWS)
    write("mine/Alpha/Alpha_time.txt", ["1,5"] * 3)
    assert score("mine")["fps"] == pytest.approx(1 / 1.5)
    write("mine/Alpha/Alpha_002.txt", ROWS)
    assert score("mine")["fps"] == pytest.approx(1 / 3)


def test_of_two_sets_that_share_names_the_one_with_more_results_is_scored(cli, score):
    for name in ("UAV123/Alpha", "UAV123/Beta", "UAV20L/Alpha", "UAV20L/Gamma"):
        write(f"sets/anno/{name}.txt", ROWS)
    write("mine/Alpha.txt", ROWS)
    assert "alike" in cli("score", "mine", "--truth", "sets").stderr
    write("mine/Gamma.txt", ROWS)
    assert [score("mine", "sets")[key] for key in ("sequences", "missing")] == [2, []]


def test_a_time_file_that_does_not_fit_gives_no_speed_and_a_huge_one_is_refused(cli, score):
    write("mine/Alpha.txt", ROWS)
    write("mine/Alpha_time.txt", ["0.1"] * 5)
    assert score("mine")["fps"] is None
    with Path("mine/Alpha_time.txt").open("ab") as file:
        file.truncate(1 << 30)
    assert "past the limit" in cli("score", "mine", "--truth", "truth").stderr


def test_names_that_differ_only_in_case_must_match_exactly(score):
    write("twins/clip_a.txt", ROWS)
    write("twins/Clip-A.txt", ROWS[::-1])
    shutil.copytree("twins", "mine")
    assert [score("mine", "twins")[key] for key in ("sequences", "overlap")] == [2, 1]


BINARY = struct.pack("<hIBIB4fBH8f", 1, 3, 0, 1, 1, 12, 10, 20, 20, 2, 4, 14, 10, 34, 10, 34, 30, 14, 30)


@pytest.mark.parametrize("rules", ["plain", "vot"])
def test_vot_one_pass_results_as_text_and_binary(score, rules):
    write("all/text/unsupervised/Alpha/Alpha_001.txt", ["1", ROWS[1], "14.0,10,34,10,34,30,14,30"])
    write("all/text/unsupervised/Alpha/Alpha_001_time.value", ["", "0.5", "0.5"])
    write("all/baseline/Alpha.txt", ROWS)  # a tracker of that name
    Path("all/binary").mkdir()
    Path("all/binary/Alpha_001.bin").write_bytes(BINARY)
    rows = {row["tracker"]: (row["overlap"], row["fps"]) for row in score("all", "truth", "--rules", rules)}
    assert rows == {"text": (1, 2), "binary": (1, None), "baseline": (1, None)}


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("Alpha.bin", BINARY[:-3], "ends in the middle of row 3"),
        ("Alpha.bin", b"PK" + BINARY[2:], "not a trajectory"),
        ("Alpha.txt", b"1\nm1,1,2,2,0,4\nm1,1,2,2,0,5\n", "line 3: the mask's runs do not fit"),
        ("Alpha.txt", b"1\n2\n0\n", "--protocol reset"),
        ("Alpha.txt", b"1\n7\n0\n", "line 2"),
        ("Alpha_00000001.txt", b"1\n0\n", "anchors, 0, 2"),
    ],
)
def test_vot_results_that_cannot_be_scored(cli, score, name, content, says):
    Path("mine").mkdir()
    Path("mine", name).write_bytes(content)
    result = cli("score", "mine", "--truth", "truth")
    assert result.exit_code == 2
    assert says in result.stderr


def test_long_term_results_need_their_confidences(cli, score):
    write("truth/Alpha.txt", [*ROWS[:2], "nan,nan,nan,nan"])
    write("mine/longterm/Alpha/Alpha_001.txt", ["1", *ROWS[1:]])
    write("mine/longterm/Alpha/Alpha_001_confidence.value", ["", "0.9", "0.2"])
    row = score("mine")
    figures = [row[key] for key in ("precision", "recall", "f_score", "threshold")]
    assert figures == pytest.approx([1, 0.5, 2 / 3, 0.9])  # the start counts, and has no box
    assert score("mine", "truth", "--protocol", "ope")["overlap"] == 1
    write("mine/longterm/Beta/Beta_001.txt", ["1", *ROWS[1:]])
    assert "Beta_001_confidence.value" in cli("score", "mine", "--truth", "truth").stderr


@pytest.mark.parametrize("rules", ["otb", "plain", "lasot", "trackingnet", "vot"])
def test_score_boxes_gives_what_the_command_prints(score, rules):
    boxes, truth = (
        [[10, 10, 20, 20], [15, 11, 20, 22], [0, 0, 0, 0]],
        np.loadtxt("truth/Alpha.txt", delimiter=","),
    )
    Path("truth/Beta.txt").unlink()
    write("mine/Alpha.txt", [",".join(map(str, box)) for box in boxes])
    printed = score("mine", "truth", "--rules", rules)
    unknown = {
        key: printed[key] for key in ("tracker", "version", "suite", "benchmark", "benchmark_sequences")
    }
    ours = score_boxes(boxes, truth, rules)
    assert ours.keys() == printed.keys()
    assert ours | unknown == printed


@pytest.mark.parametrize(
    ("boxes", "rules", "says"),
    [
        ([[1, 1, 2, 2]], "otb", "boxes has 1 rows, but truth has 2"),
        ([1, 1, 2, 2], "otb", "four numbers"),
        ([[1, 1, 2, 2], [1, 1]], "otb", "four numbers"),
        ([[1, 1, 2, 2], [1, 1, 2, np.inf]], "otb", "not finite"),
        ([[1, 1, 2, 2]] * 2, "otb100", "choose from"),
        ([[1, 1, 2, 2]] * 2, "got10k", "frame_size"),
    ],
)
def test_score_boxes_names_what_is_wrong(boxes, rules, says):
    with pytest.raises(InputError, match=says):
        score_boxes(boxes, [[1, 1, 2, 2]] * 2, rules)


def test_score_boxes_gives_a_perfect_tracker_at_the_left_edge_its_due():
    boxes = [[0, 5, 16, 16]] * 4
    assert score_boxes(boxes, boxes)["auc"] == pytest.approx(20 / 21)


def test_an_export_replaces_its_own_files_and_no_others(cli, score):
    write("got/val/list.txt", ["V"])
    write("got/val/V/groundtruth.txt", ROWS)
    write("got/val/V/cover.label", "888")
    write("got/val/V/meta_info.ini", ["[METAINFO]", "resolution: (64, 48)"])
    for number in (1, 2):
        write(f"mine/V/V_00{number}.txt", ROWS)
    write("mine/Alpha.txt", ROWS)
    score("mine")
    score("mine", "got/val")
    assert [cli("export", "ex", "--suite", suite).exit_code for suite in ("truth", "val")] == [0, 0]
    Path("mine/V/V_002.txt").unlink()
    score("mine", "got/val")
    write("ex/mine/notes.txt", ["mine"])
    assert cli("export", "ex", "--suite", "val").exit_code == 0
    assert sorted(path.name for path in Path("ex").rglob("*.txt")) == ["Alpha.txt", "V_001.txt", "notes.txt"]

    for foreign in ("ex/mine/V/V_001.txt", "ex/mine/V/V_003.txt"):
        write(foreign, ["1,1,1,1"])
        before = snapshot("ex")
        assert "--force" in cli("export", "ex", "--suite", "val").stderr
        assert snapshot("ex") == before
        assert cli("export", "ex", "--suite", "val", "--force").exit_code == 0
        assert score("ex/mine", "got/val", "--no-store")["overlap"] == 1

    write("it.zip", ["mine"])
    assert "--force" in cli("export", "it.zip", "--suite", "val", "--format", "got10k-zip").stderr
    assert Path("it.zip").read_text() == "mine\n"


def test_any_name_survives_an_export(cli, score):
    name = "a long name, with [spaces] and more than forty-eight characters"
    write(f"truth/{name}.txt", ROWS)
    write(f"mine/{name}.txt", ROWS)
    score("mine")
    cli("export", "ex")
    assert score("ex/mine")["sequences"] == 1


def test_a_tracker_whose_folder_is_not_utf8(cli, score):
    folder = os.fsdecode(b"caf\xe9")
    write(f"{folder}/Alpha.txt", ROWS)
    assert "caf\\xe9" in cli("score", folder, "--truth", "truth").stdout
