import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from square_clips import ffmpeg, square_frames, square_video

from parttrack_cli.errors import InputError
from parttrack_cli.media.conversion import LazyFrame
from parttrack_cli.media.decoding import Decoder
from parttrack_cli.media.frames import Seconds
from parttrack_cli.media.video import VideoFrames

PATTERN = "-f lavfi -i testsrc2=s=160x120:r=25:d=2.4"  # 60 frames
H264 = "-c:v libx264 -preset veryfast -pix_fmt yuv420p -g 20"
AUDIO = "-f lavfi -i sine=d=5"
KINDS = {
    "h264.mp4": f"{H264} -movflags faststart",
    "h264.mkv": H264,
    "h264.avi": H264,
    "h264.ts": H264,
    "vp9.webm": "-c:v libvpx-vp9 -deadline realtime -cpu-used 8",
    "mjpeg.avi": "-c:v mjpeg",
}


def timed(video, start=0):
    return [(frame.pixels, frame.time) for frame in video.read(start)]


def read_until_error(path):
    frames = []
    with pytest.raises(InputError, match=f"{path.name}.*damaged") as caught:
        for frame in VideoFrames(path).pixels():
            frames.append(frame)
    return frames, str(caught.value)


def test_tags_that_are_not_utf8(need):
    path = ffmpeg(need, f"{PATTERN} -c:v mjpeg -metadata title=cafe! tagged.avi")
    assert b"cafe!" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"cafe!", "café!".encode("latin-1")))
    assert len(list(VideoFrames(path).pixels())) == 60


@pytest.mark.parametrize(
    ("options", "lazy"),
    [
        ("-s 1000x562", True),
        ("-s 1280x720 -colorspace bt709", True),
        ("-s 1280x720 -color_range pc", True),
        ("-s 1280x720 -c:v mjpeg -pix_fmt yuvj420p", True),
        ("-s 1280x720 -pix_fmt yuv422p", False),
        ("-s 1280x720 -flags +ildct", False),
        ("-s 1001x563 -c:v ffv1", False),
    ],
)
def test_slices_of_a_large_picture_equal_those_of_the_whole(need, options, lazy):
    video = VideoFrames(ffmpeg(need, f"{PATTERN} {H264} -vf noise=alls=40 -frames:v 1 {options} large.mkv"))
    whole, video.sliced = video.frame(0).pixels, True
    frame = video.frame(0).pixels
    assert isinstance(frame, LazyFrame) == lazy and frame.shape == whole.shape
    rng = np.random.default_rng(0)
    for _ in range(60):
        starts = rng.integers(0, whole.shape[:2])
        for margin in (0, 9, 40):
            slices = tuple(slice(max(at - margin, 0), at + 51 + margin) for at in starts)
            assert np.array_equal(frame[slices], whole[slices])


def test_frames_protocol_under_an_awkward_name(tmp_path):
    path = square_video(tmp_path / "données 图" / "a:b %d.mp4")
    video = pickle.loads(pickle.dumps(VideoFrames(path)))
    frames = list(video.pixels())
    assert len(video) == len(frames) == 12
    assert np.abs(np.array(frames, float) - square_frames()).mean() < 5
    assert np.array_equal(list(video.pixels(7)), frames[7:])
    assert video.fingerprint() == VideoFrames(shutil.copy(path, "copy.mp4")).fingerprint()
    assert video.fingerprint() != VideoFrames(square_video("other.mp4", 11)).fingerprint()


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_orientation_tags(degrees, mirrored):
    plain = square_video("plain.mp4", 2)
    with av.open(str(plain)) as source, av.open("tagged.mp4", "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(degrees, hflip=mirrored)
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                target.mux(packet)
    expected = np.rot90(next(VideoFrames(plain).pixels()), degrees // 90)
    assert np.array_equal(
        next(VideoFrames("tagged.mp4").pixels()), expected[:, ::-1] if mirrored else expected
    )


@pytest.mark.parametrize("output", ["vfr.mp4", "vfr.mkv", "-bf 0 vfr.avi"])
def test_variable_rate_keeps_true_times(need, output):
    path = ffmpeg(need, f"{PATTERN} -vf select='lt(n\\,20)+not(mod(n\\,3))' -vsync vfr {H264} {output}")
    kept = [n for n in range(60) if n < 20 or n % 3 == 0]
    assert [time for _, time in timed(VideoFrames(path))] == pytest.approx([n / 25 for n in kept])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_longer_audio_is_no_damage(need, name):
    assert len(VideoFrames(ffmpeg(need, f"{PATTERN} {AUDIO} {H264} {name}"))) == 60


@pytest.mark.parametrize("options", ["", "-x264-params open-gop=1:scenecut=0"])
def test_edit_list_hides_frames(need, options):
    whole = list(VideoFrames(ffmpeg(need, f"{PATTERN} {H264} {options} whole.mp4")).pixels())
    cut = VideoFrames(ffmpeg(need, "-ss 1 -i whole.mp4 -c copy cut.mp4"))
    assert cut.length > len(cut) == 35
    assert np.array_equal(list(cut.pixels()), whole[25:])


@pytest.mark.parametrize("options", ["-seekable 0 a.avi", "-live 1 a.mkv", "a.h264"])
def test_files_that_state_no_length(need, options):
    times = [time for _, time in timed(VideoFrames(ffmpeg(need, f"{PATTERN} {H264} {options}")))]
    assert times == pytest.approx(np.arange(60) / 25)


@pytest.mark.parametrize("name", KINDS)
def test_damage_is_an_error_after_only_sound_frames(need, name, capfd):
    path = ffmpeg(need, f"{PATTERN} {KINDS[name]} {name}")
    data, whole = path.read_bytes(), list(VideoFrames(path).pixels())
    with av.open(str(path)) as container:
        place = [packet.pos for packet in container.demux()][40]
    faults = [data[: place + 100], data[: place - 200] + bytes(3000) + data[place + 2800 :]]
    if path.suffix != ".ts":  # cut between frames, that is a sound, shorter recording
        faults.append(data[:place])
    for fault in faults:
        path.write_bytes(fault)
        frames, message = read_until_error(path)
        assert 30 < len(frames) <= 41
        assert f"after {len(frames)} frames" in message
        assert np.array_equal(frames[:-2], whole[: len(frames) - 2])
        assert len(frames) <= len(VideoFrames(path)) <= 60
    assert capfd.readouterr().err == ""


def test_recording_without_its_index():
    path = square_video("phone.mp4")
    path.write_bytes(path.read_bytes()[:-600])
    assert read_until_error(path)[0] == []


@pytest.mark.parametrize(
    ("name", "content"), [("empty.mp4", b""), ("notes.txt", b"1,2,3,4\n" * 500), ("missing.mp4", None)]
)
def test_not_a_video(name, content):
    if content is not None:
        Path(name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        next(VideoFrames(name).pixels())


def test_song_with_a_cover(need):
    cv2.imwrite("cover.png", square_frames(1)[0])
    song = ffmpeg(need, f"{AUDIO} -i cover.png -map 0 -map 1 -c:v png -disposition:v attached_pic song.m4a")
    with pytest.raises(InputError, match="holds no video"):
        len(VideoFrames(song))


SEEKABLE = KINDS | {
    "open.mp4": f"{H264} -g 8 -x264-params open-gop=1:scenecut=0",
    "open.mkv": f"{H264} -g 8 -x264-params open-gop=1:scenecut=0",
    "plain.avi": f"{H264} -g 5 -bf 0",
    "fragments.mp4": f"{H264} -g 5 -movflags frag_keyframe+empty_moov",
    "hevc.mp4": "-c:v libx265 -preset ultrafast -x265-params keyint=9:log-level=none",
    "mpeg2.mpg": "-bf 2 -c:v mpeg2video",
    "mpeg4.mp4": "-c:v mpeg4 -bf 2",
    "vfr.mp4": f"-vf select='lt(n\\,20)+not(mod(n\\,3))' -vsync vfr {H264} -g 4",
    "raw.h264": H264,
    "refresh.mp4": f"{H264} -g 8 -tune zerolatency -intra-refresh 1",
    "refresh.ts": f"{H264} -g 8 -intra-refresh 1",
    "interlaced.mp4": f"{H264} -flags +ildct",
}


def assert_seeks_exactly(path):
    whole = list(timed(VideoFrames(path)))
    again = VideoFrames(path)
    again.idle_decoders = []  # A decoder that has been used must give the same pictures as a new one.
    for start in (len(whole) - 1, 24, 1, 31):
        for video in (again, VideoFrames(path)) if start == 24 else [again]:
            frames, times = zip(*timed(video, start), strict=True)
            assert np.array_equal(frames, [frame for frame, _ in whole[start:]])
            assert times == pytest.approx([time for _, time in whole[start:]])
            assert video.first_from(Seconds(times[0])) == start
    assert again.times() == pytest.approx([time for _, time in whole])
    assert not list(again.pixels(len(whole)))
    assert np.array_equal(next(again.pixels(2)), whole[2][0])
    for start in np.random.default_rng(0).integers(0, len(whole), 12).tolist():
        assert np.array_equal(next(again.pixels(start)), whole[start][0])


@pytest.mark.parametrize("name", SEEKABLE)
def test_a_seek_finds_the_frames_that_decoding_from_the_start_does(need, name):
    assert_seeks_exactly(ffmpeg(need, f"{PATTERN} {SEEKABLE[name]} {name}"))


def test_seeking_in_cut_and_joined_files(need):
    ffmpeg(need, f"{PATTERN} {SEEKABLE['open.mp4']} whole.mp4")
    for name in ("cut.mp4", "cut.mkv"):
        assert_seeks_exactly(ffmpeg(need, f"-ss 0.5 -i whole.mp4 -c copy {name}"))
    part = ffmpeg(need, f"{PATTERN} -c:v mpeg2video -frames:v 22 part.mpg")
    part.write_bytes(part.read_bytes() * 2)
    assert_seeks_exactly(part)


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "raw.h264"])
@pytest.mark.parametrize("size", ["160x120", "960x540"])  # Threads decode the larger.
def test_damage_counts_only_within_the_frames_read(need, name, size):
    path = ffmpeg(need, f"{PATTERN} {SEEKABLE[name]} -bf 0 -s {size} -preset ultrafast -frames:v 44 {name}")
    data, whole = bytearray(path.read_bytes()), list(VideoFrames(path).pixels())
    with av.open(str(path)) as container:
        packet = list(container.demux())[28]
    place = data.index(bytes(packet)[40:60], packet.pos)
    data[place : place + 60] = b"\x01\x00" * 30
    path.write_bytes(data)
    numbers = []
    with pytest.raises(InputError, match="after 28 frames"):
        numbers.extend(frame.number for frame in VideoFrames(path, threads=8).read())
    assert numbers == list(range(28))
    assert np.array_equal(list(VideoFrames(path).pixels(40)), whole[40:])


def test_a_raw_stream_copied_into_a_container_is_numbered_by_decoding(need):
    ffmpeg(need, f"{PATTERN} {H264} camera.h264")
    assert_seeks_exactly(ffmpeg(need, "-i camera.h264 -c copy camera.mp4"))


@pytest.mark.parametrize("output", ["a.mp4", "a.mkv", "a.ts", "-bf 0 a.avi"])
def test_a_jump_decodes_little_and_the_packets_are_read_once(need, monkeypatch, output):
    path = ffmpeg(need, f"{PATTERN} {H264} {output}")
    monkeypatch.setattr("parttrack_cli.fingerprints.TICK_NS", 0)
    assert len(VideoFrames(path)) == 60
    monkeypatch.setattr("parttrack_cli.media.video.survey", None)
    decoded, decode = [], Decoder._decode
    monkeypatch.setattr(Decoder, "_decode", lambda *given: decoded.append(1) or decode(*given))
    assert VideoFrames(path).frame(42).number == 42
    assert len(decoded) < 15


def test_threads_share_one_video(need):
    video = VideoFrames(ffmpeg(need, f"{PATTERN} {H264} clip.mp4"))
    with ThreadPoolExecutor(3) as threads:
        frames = [frame.pixels for frame in threads.map(video.frame, range(0, 60, 5))]
    assert np.array_equal(frames, list(video.pixels())[::5])


def test_a_still_is_not_the_video(need):
    still = "-f lavfi -i color=s=64x48:d=0.04"
    assert len(VideoFrames(ffmpeg(need, f"{still} {PATTERN} -map 0 -map 1 {H264} both.mkv"))) == 60


def test_a_packet_that_gives_no_picture_shifts_no_number(need):
    path = ffmpeg(
        need, f"{PATTERN} -c:v libx265 -preset ultrafast -x265-params keyint=9:log-level=none a.mkv"
    )
    ffmpeg(need, f"-ss 0.9 -i {path} -c copy cut.mkv")
    Path("list.txt").write_text("file cut.mkv\nfile cut.mkv\n")
    assert "encode them anew" in read_until_error(ffmpeg(need, "-f concat -i list.txt -c copy both.mkv"))[1]


def test_a_raw_stream_has_its_own_rate(need):
    path = ffmpeg(need, f"-f lavfi -i testsrc2=s=64x48:r=120:d=0.1 {H264} pi.h264")
    assert [time for _, time in timed(VideoFrames(path))] == pytest.approx(np.arange(12) / 120)


def test_a_size_that_changes_is_fitted_to_the_first(need):
    parts = [
        ffmpeg(need, f"{PATTERN} -frames:v 5 -s {size} {H264} {size}.h264") for size in ("160x120", "320x240")
    ]
    Path("both.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    frames = np.array(list(VideoFrames("both.h264").pixels()), float)
    assert np.abs(frames[:5] - frames[5:]).mean() < 8
    assert next(VideoFrames("both.h264").pixels(7)).shape == (120, 160, 3)


@pytest.mark.parametrize("codec", [H264, "-c:v mpeg2video -q 2"])
def test_transport_streams_joined_with_cat(need, codec):
    first = ffmpeg(need, f"{PATTERN} -frames:v 7 {codec} a.ts")
    second = ffmpeg(need, f"{PATTERN} -frames:v 7 -s 320x240 -vf setpts=3*PTS -vsync vfr {codec} b.ts")
    Path("both.ts").write_bytes(first.read_bytes() + second.read_bytes())
    frames, times = zip(*timed(VideoFrames("both.ts")), strict=True)
    assert np.abs(np.array(frames[:7], float) - frames[7:]).mean() < 8
    assert np.diff(times[7:]) == pytest.approx(3 / 25)
    assert np.array_equal(next(VideoFrames("both.ts").pixels(9)), frames[9])


@pytest.mark.parametrize(("factor", "offset"), [(1, 30000), (16, 0), (257, 0)])
def test_16_bit_video_gives_the_8_bit_frames(factor, offset):
    ramp = np.tile(np.arange(256, dtype=np.uint16).repeat(2), (16, 1))
    with av.open("deep.mkv", "w") as container:
        stream = container.add_stream("ffv1", 25, width=512, height=16, pix_fmt="gray16le")
        for grey in [ramp // 8] * 5 + [ramp] * 10:  # it fades in
            container.mux(stream.encode(av.VideoFrame.from_ndarray(grey * factor + offset, "gray16le")))
        container.mux(stream.encode())
    frames = list(VideoFrames("deep.mkv").pixels())
    assert np.abs(frames[-1][..., 1] - ramp.astype(int)).max() <= 1
    assert frames[0].max() < 34
