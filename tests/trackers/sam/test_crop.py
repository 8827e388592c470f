import numpy as np
import pytest

from parttrack_cli.geometry import Box
from parttrack_cli.trackers.sam.crop import Crop
from parttrack_cli.trackers.sam.offset import Offset


@pytest.mark.parametrize("box", [(90, 60, 20, 70), (0, 0, 30, 30), (280, 170, 40, 30), (10, 10, 300, 180)])
def test_a_painted_box_comes_back_from_the_picture(box):
    frame, (x, y, w, h) = np.zeros((200, 320), np.uint8), box
    frame[y : y + h, x : x + w] = 255
    crop = Crop.around(Box(*box), frame, 160)
    mask = crop.picture(frame)[..., 0] > 127
    assert crop.bounds(mask) == pytest.approx(box, abs=2)
    assert crop.inward(Box(*box)) == pytest.approx(Crop(0, 0, 160, 160, 160).bounds(mask), abs=1)


@pytest.mark.parametrize("box", [(-900, 500, 5, 5), (0, 0, 1e4, 1e4), (1, 1, 0.1, 0.1)])
@pytest.mark.parametrize("shape", [(1, 1), (2, 300, 3), (300, 400)])
def test_the_crop_lies_in_the_frame_wherever_the_box_is(box, shape):
    frame = np.full(shape, 7, np.uint8)
    np.testing.assert_array_equal(Crop.around(Box(*box), frame, 64).picture(frame), np.full((64, 64, 3), 7))


def test_specks_do_not_stretch_the_bounds_but_large_pieces_do():
    crop, mask = Crop(0, 0, 64, 64, 64), np.zeros((64, 64), bool)
    assert crop.bounds(mask) is None
    mask[10:30, 10:30] = mask[60:62, 60:62] = True
    assert crop.bounds(mask) == (10, 10, 20, 20)
    mask[35:45, 10:30] = True
    assert crop.bounds(mask) == (10, 10, 20, 35)


def test_an_offset_follows_its_base():
    offset = Offset.between(Box(10, 10, 20, 40), Box(15, 0, 10, 60))
    assert offset.applied(Box(100, 100, 40, 80)) == pytest.approx((110, 80, 20, 120))
    assert Offset().applied(Box(1, 2, 3, 4)) == (1, 2, 3, 4)
