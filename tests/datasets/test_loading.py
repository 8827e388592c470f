from pathlib import Path

import dataset_trees as trees
import numpy as np
from dataset_trees import shown

from parttrack_cli.datasets.catalog import load_sequence


def test_a_loaded_sequence_is_frames_and_truth_in_the_same_pixels(tmp_path):
    trees.lasot(tmp_path / "root/lasot/cat/cat-1")
    frames, truth = load_sequence("lasot/cat-1", data=str(tmp_path / "root"))
    assert (len(frames), shown(frames), shown(frames[::-2]), shown([frames[-1]])) == (
        4,
        [1, 2, 3, 4],
        [4, 2],
        [4],
    )
    np.testing.assert_array_equal(truth, [[0, 1, 8, 9], [np.nan] * 4, [2, 1, 8, 9], [np.nan] * 4])


def test_a_path_is_never_taken_for_a_built_in_name(tmp_path):
    trees.plain(tmp_path / "demo")
    assert len(load_sequence(Path("demo")).truth) == 4


def test_a_slice_decodes_only_the_frames_that_are_taken_from_it(tmp_path):
    frames = load_sequence(trees.plain(tmp_path / "clip", 6)).frames
    (tmp_path / "clip/0004.png").write_bytes(b"damaged")
    assert (len(frames[1:]), shown(frames[1:][:2]), shown(frames[::2]), list(frames[6:])) == (
        5,
        [2, 3],
        [1, 3, 5],
        [],
    )
