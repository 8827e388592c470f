"""Resamples the frame around a pose, so that the target always covers the same cells."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from parttrack_cli._ext import plus_features
from parttrack_cli.geometry import Frame
from parttrack_cli.trackers.plus.pose import Grid, Pose

CELL = 4  # a cell's side, in pixels of a patch
BORDER = 3  # pixels beyond the cells that their features depend on

Patches = NDArray[np.uint32]  # each pixel packed as blue | green << 8 | red << 16


def cut(frame: Frame, poses: Sequence[Pose], grid: Grid) -> Patches:
    """A patch for each of several poses with one centre and similar sizes. Edge pixels repeat."""
    return plus_features.cut(frame, poses, *grid)
