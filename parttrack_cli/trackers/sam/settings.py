"""The settings of `plus-sam`. configs/trackers/plus-sam.toml explains those that `plus` lacks."""

from typing import Annotated

from msgspec import Meta

from parttrack_cli.trackers.plus.settings import PlusSettings


class PlusSamSettings(PlusSettings, frozen=True):
    sam_interval: Annotated[int, Meta(ge=1, le=1000)]
    sam_size: Annotated[int, Meta(ge=64, le=512, multiple_of=32)]
    weights: Annotated[str, Meta(min_length=1)]
    device: Annotated[str, Meta(pattern=r"^(auto|cpu|mps|cuda(:(0|[1-9]\d?))?)\Z")]
