"""Blur the faces that a keys file marks, such as one saved by `parttrack review`. The result has no sound.

python examples/blur_face.py clip.mp4 keys.csv blurred.mp4

Watch the result before you share it: where a box is wrong, the face shows.
"""

import sys

import av
import cv2

import parttrack_cli as parttrack

MARGIN = 0.15  # of a box's size, on each side

source, keys, blurred = sys.argv[1:]
rows = parttrack.track(source, keys=keys, backwards=True)
rate = round(1 / rows.time.drop_duplicates().diff().median())

with av.open(blurred, "w") as video:
    stream = video.add_stream("libx264", rate)
    codec = stream.codec_context
    for number, frame in enumerate(parttrack.read_frames(source)):
        # Lost boxes are blurred too, since a guess hides more than nothing does.
        for x, y, w, h in rows.loc[rows.frame == number, ["x", "y", "w", "h"]].to_numpy():
            edges = x - MARGIN * w, y - MARGIN * h, x + w + MARGIN * w, y + h + MARGIN * h
            left, top, right, bottom = (max(round(edge), 0) for edge in edges)
            face = frame[top:bottom, left:right]
            if face.size:
                face[:] = cv2.blur(face, face.shape[1::-1])
        if number == 0:
            codec.height, codec.width = (side // 2 * 2 for side in frame.shape[:2])  # H.264's are even
        video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24" if frame.ndim == 3 else "gray")))
    video.mux(stream.encode())
