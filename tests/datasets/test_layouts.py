import os
import random
import shutil
import sys

import cv2
import dataset_trees as trees
import numpy as np
import pytest
from dataset_trees import images, rows, shown, text
from numpy.testing import assert_allclose, assert_array_equal

from parttrack_cli import files, fingerprints
from parttrack_cli.datasets.catalog import DataRoot, find_sequence, load_suite, read_truth
from parttrack_cli.datasets.suites import known_target
from parttrack_cli.errors import InputError
from parttrack_cli.masks import mask_pixels


@pytest.fixture
def root():
    return DataRoot()


def video(path, count):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 25, (32, 24))
    for number in range(count):
        writer.write(trees.picture(number))
    writer.release()


def test_miltrack_rows_start_at_the_first_stated_frame(root):
    folder = trees.miltrack(root.path / "miltrack/clip", first=2)
    text(folder / "clip_gt.txt", (folder / "clip_gt.txt").read_text() + rows(4))
    sequence = find_sequence("miltrack/clip", root)
    assert shown(sequence.read()) == [2, 3, 4, 5]
    assert sequence.annotation.truth[:, 0].tolist() == [3, 0, 0, 4]
    assert (sequence.annotation.origin, sequence.annotation.rules) == (0, "paper")


def test_miltrack_may_have_one_row_but_not_too_few(root):
    folder = trees.miltrack(root.path / "miltrack/clip")
    text(folder / "clip_gt.txt", rows(1))
    assert np.isnan(find_sequence("miltrack/clip", root).annotation.truth[:, 0]).tolist() == [
        0,
        1,
        1,
        1,
        1,
        1,
    ]
    text(folder / "clip_gt.txt", rows(5))
    with pytest.raises(InputError, match=r"5 boxes.*6 frames"):
        find_sequence("miltrack/clip", root)


def test_a_plain_otb_folder_needs_no_side_file(root, tmp_path):
    sequence = find_sequence(str(trees.otb(tmp_path / "David")), root)
    assert shown(sequence.read()) == [1, 2, 3, 4]
    assert sequence.to_tracker(sequence.annotation.truth)[0].tolist() == [0, 1, 8, 9]
    assert (sequence.annotation.rules, sequence.annotation.attributes) == ("plain", ())  # not OTB's David


@pytest.mark.parametrize(
    ("name", "count", "numbers", "first"),
    [
        ("David", 471, range(1, 771), 300),
        ("Football1", 74, range(1, 82), 1),
        ("BlurCar3", 357, range(3, 360), 3),
    ],
)
def test_otb_rows_meet_their_frames(root, name, count, numbers, first):
    trees.otb(root.path / "otb" / name, count, numbers)
    paths = find_sequence(f"otb/{name}", root).frames.paths
    assert [int(path.stem) for path in paths] == list(range(first, first + count))


def test_spare_images_do_not_make_up_for_a_missing_first_one(root):
    trees.otb(root.path / "otb/Football1", 74, range(2, 82))
    with pytest.raises(InputError, match="frame 1 is missing"):
        find_sequence("otb/Football1", root)


def test_tiger1_has_two_lengths(root):
    folder = trees.otb(root.path / "otb/Tiger1", 354)
    benchmark, paper = find_sequence("otb/Tiger1", root), find_sequence("tiger1", root)
    assert (len(benchmark.frames), shown(benchmark.read())[0]) == (349, 6)
    assert_array_equal(
        np.vstack([benchmark.annotation.lead_in, benchmark.annotation.truth]), paper.annotation.truth
    )
    assert benchmark.annotation.omit[0] == (3, 9)  # images 9 to 15
    assert (len(paper.frames), paper.annotation.lead_in, paper.scale) == (354, None, 0.5)
    assert next(paper.read()).shape == (12, 16, 3)

    text(folder / "groundtruth_rect.txt", rows(349))
    assert shown(find_sequence("otb/Tiger1", root).read())[0] == 6
    text(folder / "groundtruth_rect.txt", rows(350))
    with pytest.raises(InputError, match=r"350 boxes.*354 frames"):
        find_sequence("otb/Tiger1", root)


def test_otb_folders_with_two_targets(root):
    jogging = trees.otb(root.path / "otb/Jogging", file="groundtruth_rect.1.txt")
    text(jogging / "groundtruth_rect.2.txt", "7,7,7,7\n" * 4)
    shutil.copytree(jogging, root.path / "otb/Jogging-2")
    text(trees.otb(root.path / "otb/Human4", file="groundtruth_rect.2.txt") / "groundtruth_rect.1.txt", "")
    assert [s.annotation.id for s in load_suite("otb", root).sequences] == [
        "otb/Human4-2",
        "otb/Jogging-1",
        "otb/Jogging-2",
    ]
    for name in ("otb/Jogging.2", "OTB/jogging2", "otb/Jogging_2", "otb/Jogging-2"):
        sequence = find_sequence(name, root)
        assert (sequence.annotation.id, sequence.annotation.truth[0, 0]) == ("otb/Jogging-2", 7)
    assert {find_sequence(f"otb/{name}", root).annotation.id for name in ("Human4", "human4_2")} == {
        "otb/Human4-2"
    }
    for name in ("otb/Jogging", str(jogging)):
        with pytest.raises(InputError, match="several sequences"):
            find_sequence(name, root)
    assert find_sequence(str(jogging / "groundtruth_rect.1.txt"), root).annotation.id == "otb/Jogging-1"


def test_got10k(root):
    trees.got10k(root.path / "GOT-10k/val/GOT-10k_Val_000001")
    text(root.path / "GOT-10k/val/list.txt", "GOT-10k_Val_000001\r\nGOT-10k_Val_000002\r\n")
    trees.got10k(root.path / "GOT-10k/test/GOT-10k_Test_000001", public=False)
    val = load_suite("got10k-val", root)
    (annotation,) = (sequence.annotation for sequence in val.sequences)
    assert (annotation.set, annotation.rules, annotation.frame_size) == ("got10k", "got10k", (32, 24))
    assert (annotation.visible.tolist(), annotation.origin) == ([True, False, True], 0)
    assert list(val.missing) == ["GOT-10k_Val_000002"]
    (test,) = load_suite("GOT10k_test", root).sequences
    assert np.isnan(test.annotation.truth[:, 0]).tolist() == [False, True, True]
    assert len(load_suite("got10k", root).sequences) == 2


def test_lasot_is_its_test_split(root):
    for name in ("airplane-1", "airplane-2"):
        trees.lasot(root.path / "lasot/airplane" / name)
    suite = load_suite("LaSOT", root)
    assert ([sequence.annotation.id for sequence in suite.sequences], len(suite.missing)) == (
        ["lasot/airplane-1"],
        279,
    )
    assert find_sequence("lasot/airplane-2", root).annotation.visible.tolist() == [True, False, True, False]
    text(root.path / "lasot/airplane/airplane-1/out_of_view.txt", "0,0,0")
    with pytest.raises(InputError, match=r"out_of_view\.txt: has 3 values, where 4"):
        load_suite("lasot", root)


def test_uav123_slices_shared_folders(root):
    folder = trees.uav123(root.path / "uav123/UAV123")
    (folder / "data_seq/UAV123/bird1").mkdir()
    for number in range(1, 2438):
        (folder / f"data_seq/UAV123/bird1/{number:06d}.jpg").touch()
    text(folder / "anno/UAV123/bird1_3.txt", rows(865))
    text(folder / "anno/UAV20L/bird1.txt", rows(2437))
    suite = load_suite("uav123", root)
    bird, uav = suite.sequences
    assert (bird.annotation.id, bird.frames.paths[0].stem, len(suite.missing)) == (
        "uav123/bird1_3",
        "001573",
        121,
    )
    assert uav.annotation.attributes == ("SV", "LR", "SOB")
    assert np.isnan(uav.annotation.truth[-1]).all()
    assert [sequence.annotation.id for sequence in load_suite("UAV20L", root).sequences] == ["uav20l/bird1"]
    assert len(find_sequence("uav20l/bird1", root).frames) == 2437


def test_trackingnet_frames_are_not_padded(root):
    trees.trackingnet(root.path / "trackingnet")
    (sequence,) = load_suite("TrackingNet", root).sequences
    assert (sequence.annotation.id, sequence.annotation.rules) == ("trackingnet/a-B_0", "trackingnet")
    assert shown(sequence.read()) == list(range(12))
    assert len(sequence.annotation.truth) == 12


def test_vot_polygons_become_upright_boxes_of_their_own_area(root):
    trees.vot(root.path / "vot/2018/ball")
    annotation = find_sequence("vot/2018/ball", root).annotation
    side = 50**0.5
    assert_allclose(annotation.truth, [[0, 0, 8, 6], [5 - side / 2, 5 - side / 2, side, side], [2, 3, 4, 5]])
    assert annotation.polygons[2].tolist() == [2, 3, 6, 3, 6, 8, 2, 8]
    assert (annotation.set, annotation.rules, annotation.frame_size) == ("vot/2018", "vot", (32, 24))


def test_vot_masks_anchors_and_absent_frames(root):
    folder = trees.vot(
        root.path / "vot/ball", "m1,2,4,3,5,2,2,1\nm0,0,0,0,0\nm3,4,6000,1," + "1," * 5999 + "1\n"
    )
    text(folder / "anchor.value", "1\n-1\n")
    annotation = find_sequence("vot/ball", root).annotation
    assert_array_equal(annotation.truth, [[2, 3, 2, 2], [np.nan] * 4, [4, 4, 5999, 1]])
    x, y, pixels = mask_pixels(annotation.masks[0])
    assert (x, y, pixels.tolist()) == (1, 2, [[0, 0, 0, 0], [0, 1, 1, 0], [0, 1, 0, 0]])
    assert (annotation.masks[1], annotation.anchors.tolist()) == ("", [1, -1, 0])
    text(folder / "groundtruth.txt", "1,2,3,4\nnan,nan,nan,nan\n0\n")
    annotation = find_sequence("vot/ball", root).annotation
    assert (np.isnan(annotation.truth[:, 0]).tolist(), annotation.polygons) == ([False, True, True], None)
    text(folder / "groundtruth.txt", "1,2,3,4\nm1,2,2,1,0,2\n0\n")
    assert find_sequence("vot/ball", root).annotation.masks == ("1,2,3,4,0,12", "1,2,2,1,0,2", "")
    text(folder / "groundtruth.txt", "m1,2,3,4,5,2,6\n" * 3)
    with pytest.raises(InputError, match="line 1: the mask's runs do not fit"):
        load_suite("vot", root)


@pytest.mark.parametrize(
    ("place", "rules"),
    [
        ("x/agility", "vot2019"),
        ("x/fish4", "vot2016"),
        ("VOT2016/sequences/a", "vot2016"),
        ("vot/2019/a", "vot2019"),
        ("x/a", "vot"),
    ],
)
def test_a_year_of_vot_is_told_by_its_sequences_or_its_folder(root, tmp_path, place, rules):
    assert find_sequence(str(trees.vot(tmp_path / place)), root).annotation.rules == rules


def described(sequence):
    annotation = sequence.annotation
    return annotation.data_set, annotation.rules, annotation.origin, " ".join(annotation.attributes)


def test_dtb70_is_told_from_otb_by_length_or_folder(root, tmp_path):
    text(tmp_path / "x/Basketball/groundtruth_rect.txt", rows(known_target("dtb70", "Basketball").rows))
    (annotation,) = read_truth("x", root)
    assert (annotation.set, annotation.rules) == ("dtb70", "dtb70")
    trees.otb(root.path / "DTB70/Animal1")
    suite = load_suite("dtb70", root)
    assert (described(suite.sequences[0]), len(suite.missing)) == (("dtb70", "dtb70", 1, "SV ARV SOA"), 69)


def test_tc128_is_told_from_miltrack(root, tmp_path):
    for name in ("Tiger1", "tiger2", "Airport_ce"):
        (trees.miltrack(tmp_path / "x" / name, first=2) / "imgs").rename(tmp_path / "x" / name / "img")
    airport, tiger1, tiger2 = load_suite("x", root).sequences
    assert (described(airport), shown(airport.read())) == (("tc128", "tc128", 1, "SV OCC"), [2, 3, 4, 5])
    assert (tiger1.annotation.rules, tiger2.annotation.rules) == ("tc128", "paper")


def test_uav123_at_ten_frames_a_second(root):
    folder = root.path / "UAV123_10fps"
    (folder / "data_seq/UAV123_10fps/bird1").mkdir(parents=True)
    for number in range(1, 814):
        (folder / f"data_seq/UAV123_10fps/bird1/{number:06d}.jpg").touch()
    text(folder / "anno/UAV123_10fps/bird1_2.txt", rows(235))
    (bird,) = load_suite("UAV123@10fps", root).sequences
    assert (bird.annotation.id, bird.annotation.rules) == ("uav123-10fps/bird1_2", "uav123-10fps")
    assert [path.stem for path in bird.frames.paths[::234]] == ["000259", "000493"]
    assert find_sequence(bird.address, root).annotation.id == bird.annotation.id


def test_lasot_has_attributes_and_an_extension(root):
    for name in ("airplane/airplane-1", "atv/atv-1"):
        trees.lasot(root.path / "lasot" / name)
    assert described(*load_suite("lasot", root).sequences) == ("lasot", "lasot", 1, "POC ROT SV LR")
    assert described(*load_suite("LaSOT_ext", root).sequences) == ("lasot-ext", "lasot-ext", 1, "")


def test_tnl2k_keeps_near_namesakes_and_its_own_order_of_frames(root):
    for name in ("Man_01-Done", "Man_01_done"):
        folder = root.path / "tnl2k" / name
        for number, file in enumerate(["0001.png", "a_10.png", "a_9.png"]):
            trees.save(folder / "imgs" / file, trees.picture(number))
        text(folder / "groundtruth.txt", "1,2,3,4\n0,0,0,0\n1,2,3,4\n")
    text(root.path / "tnl2k/annos/absent/Man_01-Done.txt", "0\n1\n0\n")
    text(root.path / "tnl2k/annos/absent/Man_01_done.txt", "0\n1\n1\n0\n")
    assert len(load_suite("tnl2k", root).sequences) == 2
    (one,) = load_suite("tnl2k", root, only=["Man_01_done"]).sequences
    assert (one.annotation.rules, shown(one.read())) == ("tnl2k", [0, 1, 2])
    assert one.annotation.visible.tolist() == [True, False, False]
    shutil.rmtree(root.path / "tnl2k/annos")
    assert find_sequence("tnl2k/Man_01_done", root).annotation.visible.tolist() == [True, False, True]


@pytest.mark.parametrize(("images_at_30", "expected"), [(5, 5), (4, 5), (6, 5)])
def test_nfs_has_two_rates_and_rows_for_the_higher(root, capsys, images_at_30, expected):
    lines = "".join(f'0 {row} 2 {row + 8} 11 {row} 0 0 1 "a ball"\n' for row in range(33))
    for rate, count in ((30, images_at_30), (240, 33)):
        images(root.path / f"nfs/ball/{rate}/ball", range(1, count + 1))
        text(root.path / f"nfs/ball/{rate}/ball.txt", lines)
    slow, fast = find_sequence("nfs/ball", root), find_sequence("nfs240/ball", root)
    warning = capsys.readouterr().err
    assert not warning if images_at_30 == 5 else f"5 rows for {images_at_30} frames, so the last" in warning
    assert slow.annotation.truth.tolist() == [
        [8 * row, 2, 8, 9] for row in range(min(images_at_30, expected))
    ]
    assert (slow.annotation.id, fast.annotation.id, len(fast.frames), fast.annotation.rules) == (
        "nfs/ball",
        "nfs240/ball",
        33,
        "nfs",
    )
    shutil.rmtree(root.path / "nfs/ball/30/ball")
    assert [len(one.truth) for one in read_truth(str(root.path / "nfs"), root)] == [expected, 33]


def test_pytrackings_copy_of_nfs(root, tmp_path):
    images(tmp_path / "x/sequences/bee", range(1, 5))
    text(tmp_path / "x/anno/nfs_bee.txt", rows(4).replace(",", "\t"))
    for annotation in (load_suite("x", root).sequences[0].annotation, *read_truth("x/anno", root)):
        assert (annotation.name, annotation.rules, len(annotation.truth)) == ("bee", "nfs", 4)


MOT = "2,7,1,2,8,9,1,1,1.0\n4,7,3,2,8,9,1,1,0.5\n3,7,9,9,9,9,0,1,1.0\n"
CVAT = """<?xml version="1.0"?><annotations><meta><task><size>5</size></task></meta><track id="7" label="a">
<box frame="1" outside="0" xtl="1" ytl="2" xbr="9" ybr="11"/>
<box frame="2" outside="1" xtl="1" ytl="2" xbr="9" ybr="11"/>
<box frame="3" outside="0" xtl="3" ytl="2" xbr="11" ybr="11"/></track></annotations>"""


@pytest.mark.parametrize("frames", ["img1", "video.avi"])
@pytest.mark.parametrize(
    ("file", "content"), [("gt/gt.txt", MOT), ("gt.txt", MOT), ("annotations.xml", CVAT)], ids=len
)
def test_a_track_runs_from_its_first_box_to_the_end_of_the_clip(root, tmp_path, frames, file, content):
    video(tmp_path / "clip" / frames, 5) if "." in frames else images(tmp_path / "clip" / frames, range(5))
    text(tmp_path / "clip" / file, content)
    sequence = find_sequence("clip", root)
    assert_array_equal(sequence.annotation.truth, [[1, 2, 8, 9], [np.nan] * 4, [3, 2, 8, 9], [np.nan] * 4])
    assert_allclose(shown(sequence.read()), [1, 2, 3, 4], atol=0.9 if frames == "img1" else 2)
    assert described(sequence) == ("", "plain", 0, "")


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + MOT.replace("\n", "\r\n\r\n"),
        MOT.replace("\n", ",-1,\n"),
        MOT.replace(",", ";").replace(".", ","),
        "2e0 7e0 1 2 8 9 1e0 -1 -1 -1\n4e0 7e0 3 2 8 9 1e0 -1 -1 -1\n",
        "id,frame,note,bb_left,bb_top,bb_width,bb_height\n7,2,fine,1,2,8,9\n7,4,dark,3,2,8,9\n",
    ],
)
def test_a_track_as_people_save_it(root, tmp_path, content):
    text(tmp_path / "clip/gt.txt", content)
    assert_array_equal(read_truth("clip", root)[0].truth, [[1, 2, 8, 9], [np.nan] * 4, [3, 2, 8, 9]])


@pytest.mark.parametrize("row", ["1,1,10.5,20,30,40,1,1", "1,10,10,20,10,20,20,10,20"])
def test_what_is_neither_clearly_a_track_nor_a_polygon_is_refused(root, tmp_path, row):
    text(tmp_path / "clip/groundtruth.txt", row)
    with pytest.raises(InputError, match="where a box has 4"):
        read_truth("clip", root)


def test_loading_a_suite_again_opens_no_frame(root, tmp_path, monkeypatch):
    for build in (trees.miltrack, trees.otb, trees.got10k, trees.lasot, trees.vot, trees.plain):
        build(tmp_path / "all" / build.__name__)
    monkeypatch.setattr(fingerprints, "TICK_NS", -1)  # these files are new, but will not change
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    load_suite("all", root)
    opened, watching = [], [True]
    sys.addaudithook(lambda event, details: watching and event == "open" and opened.append(str(details[0])))
    try:
        assert len(load_suite("all", root).sequences) == 6
    finally:
        watching.clear()
    suffixes = {os.path.splitext(name)[1] for name in opened}  # noqa: PTH122
    assert ".txt" in suffixes
    assert not suffixes & {".png", ".jpg"}


def test_each_object_of_a_motchallenge_clip_is_a_target(root, tmp_path):
    images(tmp_path / "clip/img1", range(1, 6))
    text(tmp_path / "clip/gt/gt.txt", MOT + "1,12,5,5,5,5,1,1,1\n")
    text(tmp_path / "clip/seqinfo.ini", "[Sequence]\nseqLength=5\n")
    seven, twelve = load_suite("clip", root).sequences
    assert (seven.annotation.name, twelve.annotation.name, seven.annotation.origin) == (
        "clip-7",
        "clip-12",
        1,
    )
    assert find_sequence(twelve.address, root).annotation.id == twelve.annotation.id
    with pytest.raises(InputError, match=r"several sequences.*gt\.txt#7"):
        find_sequence("clip", root)
    text(tmp_path / "clip/gt/gt.txt", MOT + "9,7,5,5,5,5,1,1,1\n")
    with pytest.raises(InputError, match="a frame that is not one of 5"):
        find_sequence("clip", root)
    text(tmp_path / "clip/gt/gt.txt", MOT + MOT)
    with pytest.raises(InputError, match="two boxes on one frame"):
        find_sequence("clip", root)


def test_no_sequence_is_dropped_for_its_name(root, tmp_path):
    names = ["boxes", "images", "license", "licenseplate-6", "list", "notes", "readme"]
    for name in names:
        trees.plain(tmp_path / "tree" / name)
        text(tmp_path / f"flat/{name}.txt", rows(4))
    text(tmp_path / "flat/README-data.txt", "Filmed in\n2020\n")
    for place in ("tree", "flat"):
        assert [annotation.name for annotation in read_truth(place, root)] == names


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_can_be_stored_and_found_again(root, tmp_path):
    for parent in (root.path, tmp_path):
        folder = trees.plain(parent / os.fsdecode(b"\xe9t\xe9/caf\xe9"))
        suite = load_suite(str(folder.parent), root)
        (one,) = suite.sequences
        assert (suite.name, one.annotation.name) == (r"\xe9t\xe9", r"caf\xe9")
        assert (
            find_sequence(one.address.encode().decode(), root).annotation.id.encode()
            == one.annotation.id.encode()
        )


@pytest.mark.parametrize("inner", ["", "img", "Frames", "cam0"])
@pytest.mark.parametrize("file", ["groundtruth.txt", "GT.csv", "clip.txt", "whatever.tsv"])
def test_a_users_images_and_box_file(root, tmp_path, inner, file):
    folder = tmp_path / "données" / "clip"
    images(folder / inner, range(1, 13), "{}.PNG")
    text(folder / file, "\ufeffx;y;w;h\r\n" + rows(12).replace(",", ";"))
    text(folder / "README.txt", "Filmed in 2020")
    for sequence in (find_sequence(str(folder), root), *load_suite(str(folder.parent), root).sequences):
        assert shown(sequence.read()) == list(range(1, 13))
        assert (sequence.annotation.name, sequence.annotation.origin) == ("clip", 0)


def test_videos_with_box_files(root, tmp_path):
    for name in ("mine/a", "mine/b", "mine/c/video"):
        video(tmp_path / f"{name}.avi", 5)
        text(tmp_path / f"{name}.txt", rows(5))
    suite = load_suite("mine", root)
    assert [(s.annotation.name, len(list(s.read(1)))) for s in suite.sequences] == [
        ("a", 4),
        ("b", 4),
        ("c", 4),
    ]
    assert find_sequence("mine/b.avi", root).annotation.id == suite.sequences[1].annotation.id


def test_a_multi_page_tiff_is_a_clip(root, tmp_path):
    text(tmp_path / "clip/stack.txt", rows(3))
    cv2.imwritemulti(str(tmp_path / "clip/stack.tif"), [trees.picture(number) for number in range(3)])
    assert shown(find_sequence("clip", root).read()) == [0, 1, 2]


def test_our_own_video_beside_a_clip_is_not_a_second_clip(root, tmp_path):
    video(tmp_path / "clip/video.avi", 5)
    text(tmp_path / "clip/gt.txt", rows(5))
    with files.output(tmp_path / "clip/drawn.avi") as draft:
        video(draft, 2)
    assert len(list(find_sequence("clip", root).read())) == 5


@pytest.mark.parametrize("count", [4, 6])
def test_a_video_of_another_length_never_passes_for_complete(root, tmp_path, count):
    video(tmp_path / "clip/video.avi", count)
    text(tmp_path / "clip/boxes.txt", rows(5))
    frames = find_sequence("clip", root).read()
    with pytest.raises(InputError, match=f"5 boxes.*{count} frames"):
        [next(frames) for _ in range(5)]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "0002.png").unlink(), "frame 2 is missing"),
        (lambda folder: (folder / "0001.png").unlink(), "4 boxes.*3 frames"),
        (lambda folder: [path.unlink() for path in folder.glob("*.png")], "holds no images"),
        (lambda folder: (folder / "groundtruth.txt").unlink(), "no box file"),
        (lambda folder: text(folder / "gt.txt", rows(4)), "cannot tell which"),
        (lambda folder: text(folder / "groundtruth.txt", rows(1)), "1 box.*4 frames"),
        (lambda folder: text(folder / "groundtruth.txt", "0,0,0,0\n" + rows(3)), "first box has no area"),
        (lambda folder: text(folder / "groundtruth.txt", "0.5,0.5,0.1,0.2\n" * 4), "in pixels"),
    ],
)
def test_a_broken_member_stops_the_suite(root, tmp_path, damage, message):
    trees.plain(tmp_path / "mine/good")
    damage(trees.plain(tmp_path / "mine/bad"))
    with pytest.raises(InputError, match=f"bad.*{message}"):
        load_suite("mine", root)
    assert len(load_suite("mine", root, only=["Good"]).sequences) == 1


@pytest.mark.parametrize(
    "build", [trees.miltrack, trees.otb, trees.got10k, trees.lasot, trees.vot, trees.plain]
)
def test_mangled_side_files_give_a_sequence_or_one_line(root, tmp_path, build):
    rng = random.Random(0)
    files = sorted(
        path for path in build(tmp_path / "clip").iterdir() if path.suffix in (".txt", ".label", ".ini")
    )
    pieces = [b"", b"-", b",", b"\n", b"\xff", b"9" * 30, b"1e308", b"nan", b"0", "²".encode()]
    for _ in range(60):
        path = rng.choice(files)
        sound = path.read_bytes()
        place = rng.randrange(len(sound))
        path.write_bytes(sound[:place] + rng.choice(pieces) + sound[place + rng.randrange(4) :])
        try:
            sequence = find_sequence("clip", root)
            assert len(sequence.frames) == len(sequence.annotation.truth)
        except InputError as error:
            assert "\n" not in str(error)
        path.write_bytes(sound)


def test_the_real_layouts(real):
    root = DataRoot(real("otb/David", "otb/Diving", "vot", "got10k", "miltrack/faceocc2", "prost/board"))
    expected = {"otb/David": 471, "otb/Diving": 215, "vot/bag": 196, "vot/car": 252, "got10k/football": 271}
    expected |= {"faceocc2": 812, "board": 698}
    assert {name: len(find_sequence(name, root).frames) for name in expected} == expected
    david = find_sequence("otb/David", root)
    assert (david.frames.paths[0].stem, david.annotation.truth[0].tolist()) == ("0300", [129, 80, 64, 78])
    assert [(a.rules, a.frame_size) for a in read_truth("vot", root)] == [
        ("vot", (480, 360)),
        ("vot", (640, 272)),
    ]


@pytest.mark.parametrize(("boxes", "clips"), [("anno", "frames"), ("Annotations", "sequences"), (".", ".")])
def test_a_users_box_files_apart_from_their_frames_get_the_plain_rules(root, tmp_path, boxes, clips):
    for name in "ab":
        images(tmp_path / "mine" / clips / name, range(1, 4))
        text(tmp_path / "mine" / boxes / f"{name}.txt", rows(3))
    sequences = load_suite("mine", root).sequences
    assert [(one.annotation.name, one.annotation.rules, len(one.frames)) for one in sequences] == [
        ("a", "plain", 3),
        ("b", "plain", 3),
    ]
    assert [one.id for one in read_truth("mine", root)] == [one.id for one in sequences]
    assert find_sequence(sequences[1].address, root).id == sequences[1].id


def test_an_annotation_whose_frames_were_not_downloaded_is_an_absent_member(root):
    text(trees.uav123(root.path / "uav123") / "anno/UAV123/uav3.txt", rows(265))
    suite = load_suite("uav123", root)
    assert [one.annotation.name for one in suite.sequences] == ["uav2"]
    assert "has no frames" in suite.missing["uav3"]


def test_a_sequences_own_box_file_comes_before_a_copy_in_anno(root, tmp_path):
    trees.otb(tmp_path / "mine/sequences/a")
    text(tmp_path / "mine/anno/a.txt", rows(4))
    assert load_suite("mine", root).sequences[0].annotation.origin == 1


@pytest.mark.parametrize("label", ['"a ball"', '"2nd ball"', '"球"'])
def test_nfs_is_read_whatever_the_label(root, tmp_path, label):
    text(tmp_path / "x/ball/240/ball.txt", f"0 3 4 10 12 1 0 0 1 {label}\n" * 2)
    assert read_truth("x", root)[0].truth.tolist() == [[3, 4, 7, 8]] * 2


def test_a_cvat_project_is_read_only_if_it_has_one_task(root, tmp_path):
    images(tmp_path / "clip/img", range(5))
    task = "<task><size>5</size><start_frame>10</start_frame><frame_filter>step=2</frame_filter></task>"
    track = '<track id="0" task_id="4"><box frame="14" xtl="1" ytl="2" xbr="9" ybr="11"/></track>'
    export = f"<annotations><meta><project><tasks>{task}</tasks></project></meta>{track}</annotations>"
    text(tmp_path / "clip/annotations.xml", export)
    assert shown(find_sequence("clip", root).read()) == [2, 3, 4]
    for several in (
        export.replace(task, 2 * task),
        export.replace(track, track + track.replace('"4"', '"5"')),
    ):
        text(tmp_path / "clip/annotations.xml", several)
        with pytest.raises(InputError, match="a project's several tasks"):
            find_sequence("clip", root)


def test_avist_has_its_absence_flags_and_is_never_scored_without_them(root):
    folder = root.path / "AVisT"
    images(folder / "sequences/fog", range(1, 5), "img_{:05d}.jpg")
    text(folder / "anno/fog.txt", rows(4).replace(",", " "))
    with pytest.raises(InputError, match=r"fog_full_occlusion\.txt"):
        load_suite("avist", root)
    text(folder / "full_occlusion/fog_full_occlusion.txt", "0,1,0,0")
    text(folder / "out_of_view/fog_out_of_view.txt", "0,0,0,1")
    (sequence,) = load_suite("avist", root).sequences
    assert (sequence.id, sequence.annotation.rules) == ("avist/fog", "avist")
    shutil.move(folder, "other")
    for annotation in (sequence.annotation, *read_truth("other", root), *read_truth("other/anno", root)):
        assert annotation.visible.tolist() == [True, False, True, False]


def test_a_frame_that_was_published_damaged_has_its_replacement_named(root, cli):
    name = "tnl2k/test_015_Sord_video_Q01_done"
    images(root.path / name / "imgs", range(491, 494), "{:08d}.png")
    text(root.path / name / "groundtruth.txt", rows(3))
    assert shown(find_sequence(name, root).read()) == [235, 236, 237]
    frame = root.path / name / "imgs/00000492.png"
    frame.write_bytes(frame.read_bytes()[:50])
    with pytest.raises(InputError, match=r"00000492\.png: .*replace it with https://github.com/"):
        load_suite("tnl2k", root)
    assert cli("data", "check", name).stdout.count("\n") == 1
