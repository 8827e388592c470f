"""The settings of the paper's tracker. configs/trackers/parttrack.toml explains each."""

from typing import Annotated, Literal

from msgspec import Meta

from parttrack_cli.trackers.settings import Settings

Place = Annotated[float, Meta(ge=-32768, le=32768)]
Side = Annotated[float, Meta(ge=1, le=32768)]
GivenParts = Annotated[list[tuple[Place, Place, Side, Side]], Meta(min_length=1, max_length=16)]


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
