"""The settings of the paper's tracker, which configs/trackers/parttrack.toml explains, and their parts."""

from typing import Annotated, Literal

from msgspec import Meta

from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Box, PixelBox, pixel_box, split_box
from parttrack_cli.trackers.settings import Settings

Position = Annotated[float, Meta(ge=-32768, le=32768)]
Side = Annotated[float, Meta(ge=1, le=32768)]
GivenParts = Annotated[list[tuple[Position, Position, Side, Side]], Meta(min_length=1, max_length=16)]


class PartSettings(Settings, frozen=True):
    parts: Literal["auto", "none"] | GivenParts
    min_area: Annotated[int, Meta(ge=0)]
    part_size: Annotated[float, Meta(ge=0.25, le=2)]
    edge_weight: Annotated[float, Meta(ge=0, le=100)]
    contrast_floor: Annotated[float, Meta(ge=0.001, le=100)]
    gain: Annotated[float, Meta(ge=0.01, le=1000)]
    part_gain: Annotated[float, Meta(ge=0.01, le=100)]
    training: Literal["two-stage", "one-stage"]
    regularisation: Annotated[float, Meta(ge=1e-6, le=1e6)]
    search_radius: Annotated[int, Meta(ge=1, le=200)]
    train_radius: Annotated[int, Meta(ge=1, le=400)]
    rings: Annotated[int, Meta(ge=1, le=20)]
    angles: Annotated[int, Meta(ge=4, le=64)]
    springs: Literal["constrained", "literal"]
    stiffness: Annotated[float, Meta(ge=0, le=1000)]
    first_steps: Annotated[int, Meta(ge=1, le=200)]
    lost_below: Annotated[float, Meta(ge=0, le=1)]


def part_boxes(width: int, height: int, settings: PartSettings) -> list[PixelBox]:
    """Return the parts of a box of this size, measured from its top left corner."""
    if not isinstance(settings.parts, str):
        return [_given(Box(*part), width, height) for part in settings.parts]
    if settings.parts == "none" or width * height < settings.min_area:
        return []
    return split_box(width, height, settings.part_size)


def _given(part: Box, width: int, height: int) -> PixelBox:
    x, y, w, h = pixel_box(part)
    if 2 * x < -width or 2 * y < -height or 2 * (x + w) > 3 * width or 2 * (y + h) > 3 * height:
        raise InputError(
            f"part {part} may stick out of the {width}x{height} box by at most half the box's size; "
            "parts are measured from the box's top left corner, not the frame's"
        )
    return x, y, w, h
