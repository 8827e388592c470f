"""A window in which the user draws the first boxes."""

from typing import Any

from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Box, Frame
from parttrack_cli.media.overlay import COLOURS, canvas

TITLE = "parttrack: draw the target"
HINT = "Drag a box around each target. Enter starts, Backspace undoes, Esc cancels."


def ask_for_boxes(frame: Frame) -> list[Box]:
    import matplotlib.pyplot as plt
    from matplotlib.patches import Rectangle
    from matplotlib.widgets import RectangleSelector

    try:
        with plt.rc_context({"toolbar": "none"}):
            figure = plt.figure(TITLE, figsize=(10, 7.5))
    except (ImportError, RuntimeError):  # a back end was named, and cannot start
        figure = None
    if figure is None or figure.canvas.required_interactive_framework is None:
        plt.close(TITLE)
        raise InputError("no window can be opened to draw the box (no display, or no Tk): pass --box x,y,w,h")
    height, width = frame.shape[:2]
    axes = figure.add_axes((0.03, 0.03, 0.94, 0.9), title=HINT, xticks=[], yticks=[])
    axes.imshow(canvas(frame)[..., ::-1], extent=(0, width, height, 0))  # pixel i spans i to i + 1
    drawn: list[Rectangle] = []
    boxes: list[Box] = []

    def dragged(*_: Any) -> None:
        left, right, top, bottom = (round(edge) for edge in selector.extents)
        selector.clear()
        if right - left > 1 and bottom - top > 1:  # not a mere click
            colour = "#{2:02x}{1:02x}{0:02x}".format(*COLOURS[len(drawn) % len(COLOURS)])
            drawn.append(Rectangle((left, top), right - left, bottom - top, fill=False, color=colour, lw=2))
            axes.add_artist(drawn[-1])
        figure.canvas.draw_idle()

    def pressed(event: Any) -> None:
        if event.key == "backspace" and drawn:
            drawn.pop().remove()
            figure.canvas.draw_idle()
        elif event.key == "enter" and drawn:
            boxes.extend(Box(*map(float, shape.get_bbox().bounds)) for shape in drawn)
            plt.close(figure)
        elif event.key == "escape":
            plt.close(figure)

    selector = RectangleSelector(axes, dragged, useblit=True, minspanx=3, minspany=3, spancoords="pixels")
    figure.canvas.mpl_connect("key_press_event", pressed)
    plt.show(block=True)
    if not boxes:
        raise InputError("no box was chosen: drag one and press Enter, or pass --box x,y,w,h")
    return boxes
