"""The settings of `plus`. configs/trackers/plus.toml explains each."""

from typing import Annotated

from msgspec import Meta

from parttrack_cli.trackers.settings import Settings

Share = Annotated[float, Meta(ge=0, le=1)]


class PlusSettings(Settings, frozen=True):
    cells: Annotated[int, Meta(ge=6, le=20)]
    margin: Annotated[int, Meta(ge=8, le=24)]
    part_weight: Share
    stiffness: Annotated[float, Meta(ge=0, le=10)]
    colour_weight: Annotated[float, Meta(ge=0, le=10)]
    muting: Share
    interval: Annotated[int, Meta(ge=1, le=1000)]
    memory: Annotated[int, Meta(ge=2, le=200)]
    steps: Annotated[int, Meta(ge=1, le=50)]
    cost: Annotated[float, Meta(ge=0.01, le=100)]
    hidden_below: Share
    scale_rate: Share
    aspect_rate: Share
    turn_rate: Share
    mask_rate: Share
    lost_below: Share
    found_above: Share
    witness: bool
    recall: bool
