import numpy as np
import pytest

from parttrack_cli.geometry import Box, overlap
from parttrack_cli.trackers.sam.colours import histogram, likeliest_place, likeness


def of(*colour):
    return histogram(np.full((4, 4, 3), colour, np.uint8), np.ones((4, 4), bool))


def test_a_change_of_light_counts_for_less_than_one_of_hue():
    assert likeness(of(40, 40, 160), of(40, 40, 160)) == pytest.approx(1)
    assert likeness(of(40, 40, 160), of(55, 55, 175)) > 0.6
    assert likeness(of(40, 40, 160), of(160, 40, 40)) == 0


def test_the_search_passes_over_rejected_places_and_those_out_of_reach():
    frame = np.full((200, 400, 3), 90, np.uint8)
    frame[100:120, 130:150] = frame[60:74, 60:74] = frame[100:120, 360:380] = (40, 40, 160)
    red, last = of(40, 40, 160), Box(100, 90, 20, 20)
    best = likeliest_place(frame, red, last, 8, [])
    assert overlap(best, (130, 100, 20, 20)) > 0.8
    assert overlap(likeliest_place(frame, red, last, 8, [best]), (60, 60, 14, 14)) > 0.4
