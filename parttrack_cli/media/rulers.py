"""Puts pixel rulers and a faint grid on a frame."""

from typing import cast

import cv2

from parttrack_cli.geometry import Frame
from parttrack_cli.media.overlay import FONT, canvas

INK, PAPER = (0, 0, 0), (255, 255, 255)
STEPS = (10, 20, 50, 100, 200, 500, 1000, 2000)  # px between numbers


def with_rulers(frame: Frame, title: str) -> Frame:
    """The rulers lie below and to the right, so every pixel keeps its place for a viewer that shows it."""
    height, width = frame.shape[:2]
    zoom = max(1.0, max(height, width) / 1100)
    size, weight = 0.38 * zoom, max(1, round(zoom))
    (longest, tall), _ = cv2.getTextSize("8" * len(str(max(height, width))), FONT, size, weight)
    step = next(step for step in STEPS if step > 1.3 * longest)
    tick = round(7 * zoom)
    picture = canvas(frame)
    for lines in (picture[:, step::step], picture[step::step]):  # dotted, in black and white
        dots = lines if len(lines) == height else lines.swapaxes(0, 1)
        dots[::8], dots[4::8] = PAPER, INK
    right = max(longest + 2 * tick, cv2.getTextSize(title, FONT, size, weight)[0][0] + tick - width)
    below = 2 * tall + 4 * tick
    picture = cast(Frame, cv2.copyMakeBorder(picture, 0, below, 0, right, cv2.BORDER_CONSTANT, value=PAPER))

    def write(text: str, x: int, y: int) -> None:
        cv2.putText(picture, text, (max(x, 0), max(y, tall)), FONT, size, INK, weight, cv2.LINE_AA)

    for x in range(0, width, step // 5):
        picture[height : height + (tick // 2 if x % step else tick), x] = INK
        if not x % step:
            write(
                str(x), x - cv2.getTextSize(str(x), FONT, size, weight)[0][0] // 2, height + tick + tall + 2
            )
    for y in range(0, height, step // 5):
        picture[y, width : width + (tick // 2 if y % step else tick)] = INK
        if not y % step:
            write(str(y), width + tick + 2, y + tall // 2)
    write(title, 2, height + below - tick)
    return picture
