"""One box in terms of another, so that it can follow the other's moves and changes of size."""

from typing import NamedTuple

from parttrack_cli.geometry import Box


class Offset(NamedTuple):
    """The shift of the centre and the size, in widths and heights of the other box. The default is none."""

    across: float = 0.0
    down: float = 0.0
    width: float = 1.0
    height: float = 1.0

    @classmethod
    def between(cls, base: Box, box: Box) -> "Offset":
        """The offset that makes `box` of `base`."""
        across = (box.x + box.w / 2 - base.x) / base.w - 0.5
        down = (box.y + box.h / 2 - base.y) / base.h - 0.5
        return cls(across, down, box.w / base.w, box.h / base.h)

    def scaled(self, share: float) -> "Offset":
        """This share of the way from no offset."""
        return Offset(self.across * share, self.down * share, self.width**share, self.height**share)

    def applied(self, base: Box) -> Box:
        w, h = base.w * self.width, base.h * self.height
        x, y = base.x + base.w * (0.5 + self.across), base.y + base.h * (0.5 + self.down)
        return Box(x - w / 2, y - h / 2, w, h)
