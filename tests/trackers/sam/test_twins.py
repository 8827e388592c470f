import cv2
import numpy as np

from parttrack_cli.trackers.sam.twins import twins


def upright(*centres):
    mask = np.zeros((96, 96), np.uint8)
    for x in centres:
        cv2.ellipse(mask, (x, 48), (12, 30), 0, 0, 360, 1, -1)
    return mask > 0


def test_two_touching_objects_of_the_targets_shape_are_split():
    left, right = twins(upright(36, 60), 0.4)
    assert (left ^ upright(36)).sum() < 30
    assert (right ^ upright(60)).sum() < 30


def test_a_mask_of_the_targets_shape_stays_whole_and_so_do_empty_and_full_ones():
    for mask, aspect in [(upright(36, 60), 0.8), (upright(48), 0.1), (upright(), 1), (~upright(), 1)]:
        np.testing.assert_array_equal(twins(mask, aspect), [mask])
