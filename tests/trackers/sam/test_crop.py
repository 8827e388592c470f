import numpy as np
import pytest

from parttrack_cli.geometry import Box
from parttrack_cli.masks import mask_bounds
from parttrack_cli.trackers.sam.segmenter import EDGE, Crop, draw_mask


@pytest.mark.parametrize("box", [(90, 60, 20, 70), (0, 0, 30, 30), (280, 170, 40, 30), (10, 10, 300, 180)])
def test_a_painted_box_comes_back_from_the_picture(box):
    frame, (x, y, w, h) = np.zeros((200, 320), np.uint8), box
    frame[y : y + h, x : x + w] = 255
    crop = Crop.around(Box(*box), frame)
    picture = crop.picture(frame, 160)[..., 0]
    assert crop.bounds(picture > 127) == pytest.approx(box, abs=2)
    left, top, width, height = mask_bounds(picture > 127)
    assert crop.corners(Box(*box), 160) == pytest.approx([left, top, left + width, top + height], abs=1)
    drawn = draw_mask(picture - np.float32(127.5 - EDGE), Box(*crop), frame.shape)
    assert np.array_equal(drawn, frame > 0)


@pytest.mark.parametrize("box", [(-900, 500, 5, 5), (0, 0, 1e4, 1e4), (1, 1, 0.1, 0.1)])
@pytest.mark.parametrize("shape", [(1, 1), (2, 300, 3), (300, 400)])
def test_the_crop_lies_in_the_frame_wherever_the_box_is(box, shape):
    frame = np.full(shape, 7, np.uint8)
    np.testing.assert_array_equal(Crop.around(Box(*box), frame).picture(frame, 64), np.full((64, 64, 3), 7))


def test_specks_do_not_stretch_the_bounds_but_large_pieces_do():
    crop, mask = Crop(0, 0, 64, 64), np.zeros((64, 64), bool)
    assert crop.bounds(mask) is None
    mask[10:30, 10:30] = mask[60:62, 60:62] = True
    assert crop.bounds(mask) == (10, 10, 20, 20)
    mask[35:45, 10:30] = True
    assert crop.bounds(mask) == (10, 10, 20, 35)


def test_only_a_side_within_the_frame_cuts_a_mask():
    crop, frame = Crop(0, 20, 50, 50), np.zeros((100, 100), np.uint8)
    boxes = [Box(0, 30, 10, 10), Box(10, 20, 10, 10), Box(40, 30, 10, 10)]
    assert [crop.cuts(box, frame) for box in boxes] == [False, True, True]


@pytest.mark.parametrize(("x", "pixels"), [(-4, 60), (16, 40), (-30, 0), (30, 0)])
def test_a_mask_may_move_out_of_the_frame(x, pixels):
    assert draw_mask(np.ones((4, 4), np.float32), Box(x, 2, 10, 10), (20, 20)).sum() == pixels
