"""Annotations without their frames, and which benchmark they are recognised as."""

import shutil
from collections import Counter

import dataset_trees as trees
import numpy as np
import pytest
from dataset_trees import rows, text

from parttrack_cli.datasets.catalog import DataRoot, MissingSequence, find_sequence, read_truth
from parttrack_cli.datasets.suites import known_target
from parttrack_cli.errors import InputError


@pytest.fixture
def root():
    return DataRoot()


def test_truth_from_a_flat_folder_matches_truth_with_frames(root, tmp_path):
    text(tmp_path / "flat/tiger1.txt", rows(354))
    text(tmp_path / "flat/README.txt", "OTB's annotations")
    text(tmp_path / "bare/Tiger1/groundtruth_rect.txt", rows(354))
    trees.otb(root.path / "otb/Tiger1", 354)
    expected = vars(find_sequence("otb/Tiger1", root).annotation)
    for place in ("flat", "flat/tiger1.txt", "bare", "otb100"):
        (annotation,) = read_truth(place, root)
        np.testing.assert_equal(vars(annotation), expected)
    (other,) = read_truth("flat", root, "tc128")  # which has a Tiger1 of the same length
    assert (other.id, other.rules, len(other.truth)) == ("tc128/Tiger1", "tc128", 354)


def test_truth_from_a_tree_needs_no_frames(root, tmp_path):
    shutil.rmtree(trees.lasot(tmp_path / "tree/cat/cat-1") / "img")
    (annotation,) = read_truth("tree", root)
    assert (annotation.name, annotation.rules, annotation.visible.sum()) == ("cat-1", "lasot", 2)
    assert read_truth("tree", root, "otb")[0].rules == "otb"
    with pytest.raises(MissingSequence):
        read_truth("otb100", root)


def test_a_users_own_files_are_plain_whatever_their_names(root, tmp_path):
    for name in ("David", "bike1", "airplane-1", "mine"):
        text(tmp_path / f"test/anno/{name}.txt", rows(9))
    assert read_truth("test", root, "paper")[0].rules == "paper"
    for place in ("test", "test/anno"):
        found = read_truth(place, root)
        assert [(one.rules, one.origin, one.data_set, one.attributes) for one in found] == [
            ("plain", 0, "", ())
        ] * 4
    assert {(one.rules, one.origin, one.data_set) for one in read_truth("test", root, "otb")} == {
        ("otb", 1, "")
    }


def test_the_rest_of_a_folder_decides_between_benchmarks(root, tmp_path):
    for name in ("Basketball", "Bird", "Airport_ce"):
        text(tmp_path / f"x/{name}.txt", rows(known_target("tc128", name).rows))
    text(tmp_path / "x/Deer.txt", rows(5))
    text(tmp_path / "x/mine.txt", rows(5))
    assert [one.rules for one in read_truth("x", root)] == ["tc128"] * 4 + ["plain"]


def test_a_toolkits_flags_are_read_and_must_all_be_there(root, tmp_path):
    for name in ("cat-1", "paddle-1"):
        text(tmp_path / f"kit/annos/{name}.txt", rows(3))
        text(tmp_path / f"kit/annos/absent/{name}.txt", "0\n1.000000000000000000e+00\n0.0\n")
        text(tmp_path / f"kit/annos/att/{name}.txt", "1," + "0," * 12 + "1")
    text(tmp_path / "kit/sequences.txt", "cat-1\npaddle-1\n")
    found = [(one.rules, one.visible.tolist(), one.attributes) for one in read_truth("kit", root)]
    assert found == [(rules, [True, False, True], ("IV", "ARC")) for rules in ("lasot", "lasot-ext")]
    (tmp_path / "kit/annos/absent/cat-1.txt").unlink()
    with pytest.raises(InputError, match=r"absent.cat-1\.txt"):
        read_truth("kit", root)


def test_a_track_without_its_frames_has_no_known_end(root, tmp_path):
    text(tmp_path / "flat/clip.txt", "3,1,1,2,8,9,1,-1,-1,-1\n")
    (annotation,) = read_truth("flat", root)
    assert (annotation.open_ended, len(annotation.lead_in), annotation.truth.tolist()) == (
        True,
        2,
        [[1, 2, 8, 9]],
    )


def test_otb_has_its_usual_attributes(real, root):
    data = real("published/otb100-truth", "golden/otb100")
    annotations = read_truth(str(data / "published/otb100-truth"), root)
    assert sum(len(annotation.truth) for annotation in annotations) == 59040 - 5
    order = np.array(["IV", "OPR", "SV", "OCC", "DEF", "MB", "FM", "IPR", "OV", "BC", "LR"])
    files = (data / "golden/otb100/att").iterdir()
    flags = {known_target("otb", file.stem).name: np.loadtxt(file, delimiter=",") == 1 for file in files}
    assert {one.name: one.attributes for one in annotations} == {
        name: tuple(order[on]) for name, on in flags.items()
    }
    totals = Counter(name for one in annotations for name in one.attributes)
    assert [totals[name] for name in order] == [38, 63, 64, 49, 44, 29, 39, 51, 14, 31, 9]


@pytest.mark.parametrize(
    ("folder", "data_set", "count", "frames"),
    [
        ("lasot/annos", "lasot", 280, 685_360),
        ("uav123/anno/UAV123", "uav123", 123, 112_578),
        ("uav123/anno/UAV20L", "uav20l", 20, 58_670),
        ("uav123_10fps/anno/UAV123_10fps", "uav123-10fps", 123, 37_607),
        ("dtb70/anno", "dtb70", 70, 15_777),
        ("tc128/anno", "tc128", 129, 55_346),
        ("tnl2k/annos", "tnl2k", 3, 4545),
        ("trackingnet/TEST", "trackingnet", 9, 4500),
        ("vot2018/sequences", "vot2018", 60, 21_356),
    ],
)
def test_real_annotations_are_recognised_under_any_folder_name(
    real, root, tmp_path, folder, data_set, count, frames
):
    source = real(f"golden/{folder}") / "golden" / folder
    link = tmp_path / "x" / ("TEST" if data_set == "trackingnet" else "y")
    link.parent.mkdir()
    link.symlink_to(source)
    annotations = read_truth(str(link), root)
    assert Counter(one.set for one in annotations) == {data_set: count}
    assert sum(len(one.truth) for one in annotations) == frames
    for one in annotations:
        if known := known_target(data_set, one.name):
            assert (len(one.truth), " ".join(one.attributes)) == (known.rows, known.attributes)


def test_a_users_own_absence_flags_do_not_make_a_benchmark(root, tmp_path):
    text(tmp_path / "mine/my_clip.txt", rows(2))
    text(tmp_path / "mine/absent/my_clip.txt", "0,1")
    (annotation,) = read_truth("mine", root)
    assert (annotation.rules, annotation.visible.tolist()) == ("plain", [True, False])


def test_a_folder_named_like_a_benchmark_serves_where_that_is_absent(root, tmp_path):
    trees.vot(root.path / "vot/other")
    trees.vot(tmp_path / "vot2018/ball")
    trees.otb(root.path / "dtb70/Mine")
    assert [one.name for name in ("vot2018", "dtb70") for one in read_truth(name, root)] == ["ball", "Mine"]


def test_a_folder_that_mixes_benchmarks_is_refused(root, tmp_path):
    for data_set, name in (("otb", "Biker"), ("otb", "Man"), ("uav123", "uav2")):
        text(tmp_path / f"x/{name}.txt", rows(known_target(data_set, name).rows))
    with pytest.raises(InputError, match=r"uav2\.txt is uav123's, but lies among otb's"):
        read_truth("x", root)
