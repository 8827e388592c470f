import shutil

import dataset_trees as trees
import numpy as np
import pytest
from PIL import Image

from parttrack_cli.datasets.catalog import DataRoot, find_sequence, load_suite, read_truth, states
from parttrack_cli.datasets.layouts import davis
from parttrack_cli.datasets.suites import tuned_on
from parttrack_cli.errors import InputError
from parttrack_cli.masks import decode_mask


@pytest.fixture
def root():
    return DataRoot()


@pytest.mark.parametrize("place", ["davis2016", "DAVIS", "DAVIS-2016/DAVIS"])
def test_2016_is_its_validation_clips_wherever_the_zip_was_unpacked(root, place):
    folder = trees.davis(root.path / place, 2016, {"bear": [255], "camel": [255], "dog": [0, 255]})
    shutil.copytree(folder / "Annotations/480p", folder / "Annotations/1080p")
    odd = folder / "Annotations/480p/dog/00001.png"
    Image.open(odd).convert("LA").save(odd)  # as one of the real masks is
    suite = load_suite("davis2016", root)
    camel, dog = (sequence.annotation for sequence in suite.sequences)
    assert (camel.id, dog.rules, dog.frame_size, len(suite.missing)) == (
        "davis2016/camel",
        "davis",
        (32, 24),
        18,
    )
    assert dog.truth.tolist() == [[5, 0, 4, 4], [5, 1, 4, 4], [5, 2, 4, 4]]
    assert decode_mask(dog.masks[1], (24, 32)).sum() == 16
    assert find_sequence("davis2016/bear", root).id == "davis2016/bear"
    assert [tuned_on("plus-sam", annotation) for annotation in (camel, dog)] == [False, True]


def test_2017_has_a_sequence_for_each_object_and_none_for_void(root, tmp_path):
    folder = trees.davis(root.path / "DAVIS", 2017, {"bmx-trees": [1, 2, 255], "camel": [255, 1]})
    Image.new("P", (32, 24)).save(folder / "Annotations/480p/bmx-trees/00002.png")
    first, second, camel = (sequence.annotation for sequence in load_suite("davis2017", root).sequences)
    assert (first.id, second.mask_index, camel.id) == ("davis2017/bmx-trees-1", 2, "davis2017/camel")
    np.testing.assert_array_equal(second.truth, [[5, 0, 4, 4], [5, 1, 4, 4], [np.nan] * 4])
    assert (second.masks[2], camel.truth[0].tolist(), tuned_on("plus", second)) == ("", [5, 0, 4, 4], True)
    assert not load_suite("davis2016", root).sequences  # 2017's masks are not 2016's
    shutil.move(folder, tmp_path / "mine")
    for sequence in load_suite("mine", root).sequences:
        assert find_sequence(sequence.address, root).id == sequence.id


def test_a_test_split_has_only_its_first_mask(root):
    folder = trees.davis(root.path / "davis2017", 2017, {"clip": [1]})
    for number in (1, 2):
        (folder / f"Annotations/480p/clip/{number:05d}.png").unlink()
    assert [bool(mask) for mask in find_sequence("davis2017/clip", root).annotation.masks] == [1, 0, 0]


@pytest.mark.parametrize(("year", "value", "decoded"), [(2016, 255, 0), (2017, 1, 2)])
def test_finding_clips_decodes_at_most_their_first_masks(root, monkeypatch, year, value, decoded):
    trees.davis(root.path / f"davis{year}", year, {"camel": [value], "dog": [value]})
    read, original = [], davis.read_indices
    monkeypatch.setattr(davis, "read_indices", lambda path: read.append(path) or original(path))
    list(states(root))
    assert len(read) == decoded
    find_sequence(f"davis{year}/dog", root)
    assert {path.name for path in read if path.parent.name == "camel"} <= {"00000.png"}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda masks: (masks / "00001.png").unlink(), "frame 1 is missing"),
        (lambda masks: (masks / "00000.png").unlink(), "00001.png is the first mask"),
        (lambda masks: (masks / "00003.png").write_bytes(b"junk"), "00003.png"),
        (
            lambda masks: Image.new("L", (9, 9)).save(masks / "00003.png"),
            "is 9x9, where the clip's size is 32x24",
        ),
        (lambda masks: Image.linear_gradient("L").save(masks / "00003.png"), "shades of grey"),
    ],
)
def test_masks_that_do_not_fit_are_refused(root, damage, message):
    damage(trees.davis(root.path / "davis2016", 2016, {"dog": [255]}, 4) / "Annotations/480p/dog")
    with pytest.raises(InputError, match=message):
        find_sequence("davis2016/dog", root)


def test_a_real_clip_has_the_masks_in_its_files(real):
    root = DataRoot(real("davis2016"))
    (annotation,) = read_truth("davis2016/car-shadow", root)
    expected = np.asarray(Image.open(root.path / "davis2016/Annotations/480p/car-shadow/00039.png")) > 0
    np.testing.assert_array_equal(decode_mask(annotation.masks[-1], expected.shape), expected)


def test_a_folder_of_davis_means_the_clips_in_its_own_validation_list(root, tmp_path):
    folder = trees.davis(tmp_path / "DAVIS", 2016, {"a": [255], "b": [255]})
    trees.text(
        folder / "ImageSets/480p/val.txt", "/JPEGImages/480p/b/00000.jpg /Annotations/480p/b/00000.png \n"
    )
    for place, names in (("", "b"), ("Annotations/480p", "ab"), ("JPEGImages/480p/a", "a")):
        assert [annotation.name for annotation in read_truth(f"DAVIS/{place}", root)] == list(names)
    assert len(find_sequence("DAVIS/JPEGImages/480p/a", root).frames) == 3
