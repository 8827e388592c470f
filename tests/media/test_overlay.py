from pathlib import Path

import av
import numpy as np
import pytest
from square_clips import full_disk, square_frames

from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Box
from parttrack_cli.media.encoder import CODECS, video_writer
from parttrack_cli.media.overlay import COLOURS, draw, write_labels
from parttrack_cli.media.source import open_source
from parttrack_cli.media.video import VideoFrames
from parttrack_cli.trackers.base import bgr_copy


def drawn(*arguments, **keywords):
    frame = bgr_copy(np.zeros((100, 120), np.uint8))
    draw(frame, *arguments, COLOURS[0], **keywords)
    return frame


def test_box_is_drawn_where_it_is():
    rows, columns = np.nonzero(drawn((30, 40, 50, 20)).any(axis=2))
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == pytest.approx((30, 40, 79, 59), abs=1)


def test_parts_are_numbered_and_loss_is_shown():
    box, one, two = (10, 30, 100, 60), (15, 35, 30, 30), (60, 35, 30, 30)
    assert not np.array_equal(drawn(box, parts=[one, two]), drawn(box, parts=[two, one]))
    assert 0 < drawn(box, lost=True).sum() < drawn(box).sum()


@pytest.mark.parametrize(
    "box", [(1e300, 0, 5, 5), (-1e300, -1e300, 1e308, 1e308), (5, 5, 0, 0), (5, 5, -9, 9), (np.nan, 0, 5, 5)]
)
def test_boxes_that_show_no_edge(box):
    assert not drawn(box).any()


def test_far_edges_leave_the_near_ones():
    assert drawn((50, -1e15, 1e15, 1e16), parts=[(0, 0, 1e12, 1e12)])[70, 50].any()


def test_canvas_is_a_copy():
    frame = square_frames(1)[0]
    assert np.array_equal(bgr_copy(frame), frame)
    assert not np.shares_memory(bgr_copy(frame), frame)


@pytest.mark.parametrize("suffix", CODECS)
def test_odd_and_changing_sizes(suffix, capfd):
    frame, path = square_frames(1)[0], Path("new", f"out{suffix}")
    with video_writer(path, 30000 / 1001) as write:
        for picture in (frame[:95, :127], frame[::2, ::2], frame[..., 0], frame[:1, :1]):
            write(picture)
    _, times, frames = zip(*open_source(str(path)).read(), strict=True)
    assert [frame.shape for frame in frames] == [(96, 128, 3)] * 4
    assert times == pytest.approx(np.arange(4) / 29.97, abs=1e-3)
    for shown in frames[:2]:
        assert shown[24, 14].tolist() == pytest.approx((0, 0, 238), abs=35)
    assert capfd.readouterr().err == ""


def test_mp4_is_what_players_expect():
    with video_writer(Path("out.mp4"), 25) as write:
        write(np.zeros((20, 5001), np.uint8))
    with av.open("out.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width) == ("h264", "yuv420p", 4096)


@pytest.mark.parametrize(("name", "error"), [("out.gif", InputError), ("file/out.mp4", OSError)])
def test_bad_name_is_refused_before_any_frame(name, error):
    Path("file").touch()
    with pytest.raises(error, match=name.split("/")[0]), video_writer(Path(name), 25):
        pytest.fail("the block ran")


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_an_unfinished_video_leaves_the_earlier_one(error, tmp_path):
    path, frames = Path("out.mp4"), square_frames(5)
    with video_writer(path, 25) as write:
        write(frames[0])
        write(frames[1])
    with pytest.raises(error), video_writer(path, 25) as write:
        for frame in frames:
            write(frame)
        raise error
    assert [len(VideoFrames(file)) for file in sorted(tmp_path.glob("*.mp4"))] == [2]


@pytest.mark.parametrize("suffix", CODECS)
def test_full_disk(suffix, tmp_path):
    with pytest.raises(OSError) as caught, full_disk(1000), video_writer(Path(f"out{suffix}"), 25) as write:
        for frame in square_frames():
            write(frame)
    assert caught.value.filename == f"out{suffix}"
    assert not list(tmp_path.iterdir())


def test_nothing_is_drawn_inside_a_small_target():
    frame = drawn(box := Box(30, 2, 12, 12), parts=[(32, 4, 5, 5)])
    write_labels(frame, [("données 图 0.93", box, COLOURS[0])])
    assert not frame[3:13, 31:41].any()


@pytest.mark.parametrize("box", [Box(30, 50, 40, 20), Box(0, 0, 40, 20), Box(0, 0, 120, 100)])
def test_labels_do_not_hide_each_other(box):
    def areas(colours):
        frame = bgr_copy(np.zeros((100, 120), np.uint8))
        write_labels(frame, [("car", box, colour) for colour in colours], caption="frame 0")
        return [(frame == colour).all(axis=2).sum() for colour in (*colours, (255, 255, 255))]

    alone, caption = areas(COLOURS[:1])
    assert areas(COLOURS[:4]) == [alone] * 4 + [caption]
    assert caption == areas([])[0]
