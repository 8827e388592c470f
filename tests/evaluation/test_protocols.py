import numpy as np
import pytest

from parttrack_cli import InputError
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.evaluation import protocols
from parttrack_cli.evaluation.store.records import Pass


def annotation(count, box=(21, 31, 45, 20), **extra):
    return Annotation("otb", "clip", np.array([box] * count, float), 1, "otb", **extra)


def test_tre_spreads_twenty_starts_and_the_last_leaves_twenty_frames():
    assert protocols.temporal_rows(annotation(209)) == [*range(0, 190, 10), 189]


def test_tre_avoids_omitted_and_invalid_rows():
    clip = annotation(300, omit=((40, 139),))
    clip.truth[200:250, 0] = 0
    rows = protocols.temporal_rows(clip)
    assert len(rows) == 20
    assert not [row for row in rows if 40 <= row < 140 or 200 <= row < 250]


def test_tre_on_a_short_clip_starts_once():
    assert protocols.temporal_rows(annotation(5)) == [0]


def test_sre_has_the_twelve_starts():
    starts = protocols.starts("sre", annotation(3, frame_size=(320, 240)))
    assert [start.box.tolist() for start in starts] == [
        *([16, 31, 45, 20], [26, 31, 45, 20], [21, 29, 45, 20], [21, 33, 45, 20]),
        *([17, 29, 49, 22], [21, 29, 50, 22], [17, 31, 49, 22], [21, 31, 50, 22]),
        *([26, 33, 36, 16], [23, 32, 41, 18], [19, 30, 50, 22], [17, 29, 54, 24]),
    ]
    assert [start.rescale for start in starts] == [1] * 8 + [0.8, 0.9, 1.1, 1.2]


def test_sre_starts_stay_in_the_image():
    boxes = np.array(
        [s.box for s in protocols.starts("sre", annotation(3, (1, 1, 50, 40), frame_size=(50, 40)))]
    )
    assert boxes[:, :2].min() == 1
    assert (boxes[:, :2] + boxes[:, 2:]).max(axis=0).tolist() == [51, 41]


def test_reset_restarts_five_frames_later_on_a_visible_target():
    clip = annotation(30, visible=np.arange(30) != 14)

    def fails_on_third_frame(start):
        return Pass(start.row, clip.truth[start.row : start.row + 3], failed=start.row < 28)

    assert [one.start for one in protocols.run_protocol("reset", clip, fails_on_third_frame)] == [
        0,
        7,
        15,
        22,
        29,
    ]


def test_protocols_that_need_the_truth_say_so():
    clip = annotation(30)
    clip.truth[1:] = np.nan
    with pytest.raises(InputError, match="first row"):
        protocols.starts("tre", clip)


def test_shifts_begin_with_the_five_starts_and_never_repeat():
    assert protocols.shifts(5) == [(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)]
    assert len(set(protocols.shifts(50))) == 50


def test_sre_keeps_the_size_at_the_left_and_top_edges():
    left, _, up, *_ = protocols.starts("sre", annotation(3, (2, 2, 50, 40), frame_size=(99, 99)))
    assert [left.box.tolist(), up.box.tolist()] == [[1, 2, 50, 40], [2, 1, 50, 40]]
