"""A tracker's parameters: a preset in configs/trackers/, overridden by the user, then validated."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from parttrack_cli.errors import InputError


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Subclasses declare types and limits, as `Annotated[int, Meta(ge=1, le=200)]`. Values are in presets."""


S = TypeVar("S", bound=Settings)


def validate(tracker: str, kind: type[S], values: Mapping[str, Any]) -> S:
    """The values as an instance of `kind`, or an InputError that names the tracker and the bad setting."""
    known = kind.__struct_encode_fields__
    for key in values:
        if key not in known:
            raise InputError(f"{tracker} has no setting {key!r}; it has {', '.join(known) or 'none'}")
    try:
        return msgspec.convert(msgspec.to_builtins(dict(values), enc_hook=lambda value: value.tolist()), kind)
    except (msgspec.ValidationError, AttributeError) as error:
        raise InputError(f"bad setting for {tracker}: {str(error).replace('$.', '')}") from None
