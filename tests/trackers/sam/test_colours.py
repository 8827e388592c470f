import numpy as np
import pytest

from parttrack_cli.trackers.sam.segmenter import histogram, likeness


def of(*colour):
    return histogram(np.full((4, 4, 3), colour, np.uint8), np.ones((4, 4), bool))


def test_a_change_of_light_counts_for_less_than_one_of_hue():
    assert likeness(of(40, 40, 160), of(40, 40, 160)) == pytest.approx(1)
    assert likeness(of(40, 40, 160), of(55, 55, 175)) > 0.6
    assert likeness(of(40, 40, 160), of(160, 40, 40)) == 0
