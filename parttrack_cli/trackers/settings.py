"""A tracker's parameters: a preset in configs/trackers/, overridden by the user, then validated."""

import os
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
        return msgspec.convert(as_builtins(values), kind)
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(f"bad setting for {tracker}: {str(error).replace('$.', '')}") from None


def as_builtins(values: Mapping[str, Any]) -> Any:
    """Turn the paths, arrays and NumPy numbers among the values into plain ones. Others raise TypeError."""

    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else os.fspath(value)

    return msgspec.to_builtins(dict(values), enc_hook=plain)
