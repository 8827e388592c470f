"""Smooth random pictures, a frame that counts what is read, and a way to run a kernel on every path."""

import cv2
import numpy as np

from parttrack_cli.geometry import SlicedFrame


def texture(height=120, width=160, seed=0, blur=2.5):
    noise = np.random.default_rng(seed).standard_normal((height, width))
    return cv2.normalize(cv2.GaussianBlur(noise, (0, 0), blur), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def gliding(count):
    """Frames in which a textured target crosses a dull background, and its boxes."""
    boxes = [(40 + 2 * i, 30 + i, 44, 48) for i in range(count)]
    frames = [texture(seed=1) // 8 + 20 for _ in boxes]
    for frame, (x, y, w, h) in zip(frames, boxes, strict=True):
        frame[y : y + h, x : x + w] = texture(h, w, blur=4)
    return frames, boxes


def on_every_path(module, call):
    """The result of `call`, an array or a tuple of them, once every path has given the same bits."""
    results = []
    for path in module.paths():
        module.use_path(path)
        results.append(call())
    for result in results[1:]:
        np.testing.assert_equal(result, results[0])
    return results[0]


class OnlySlices(SlicedFrame):
    """A frame that can only be sliced, and counts the pixels that it gives."""

    def __init__(self, frame):
        self.shape, self._frame, self.pixels_read = frame.shape, frame, 0

    def __getitem__(self, slices):
        part = self._frame[slices].copy()
        self.pixels_read += part.shape[0] * part.shape[1]
        return part
