"""The sizes of the network's inputs, which its users and its modules share."""

from itertools import product

import numpy as np

from parttrack_cli.trackers.net.network import Tensor

CELL = 16  # A cell of the coarsest features has so many pixels a side.
MEMORIES = 3  # One memory is of the first frame, and the others are the latest.
SMALL_SIDE = 224  # A crop smaller than this is seen in a picture of this side.
PROMPT_SIDE = 512  # In a picture of a smaller side, the mask of a box takes in background.


def sides(size: int) -> tuple[int, int]:
    """Return the sides of the pictures of small and of large targets, for the setting `sam_size`."""
    return min(SMALL_SIDE, size), size


def steps(size: int) -> list[tuple[str, int]]:
    """List the kind and the side of each step that the tracker may take."""
    return [("prompt", PROMPT_SIDE), *product(["segment", "memorise"], set(sides(size)))]


def blank_memory(side: int) -> Tensor:
    """Return a memory of nothing."""
    return np.zeros(((side // CELL) ** 2, 1, 64), np.float32)
