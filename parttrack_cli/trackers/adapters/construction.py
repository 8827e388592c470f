"""Calls a user's class with the settings and the seed, in the way that its constructor takes them."""

import inspect
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import msgspec

from parttrack_cli.errors import InputError
from parttrack_cli.trackers.adapters import loading
from parttrack_cli.trackers.base import Tracker
from parttrack_cli.trackers.settings import validate


class Constructed(NamedTuple):
    inner: Any  # the user's object
    settings: Any  # to store with its runs
    seeded: bool  # whether the constructor took the seed


class Parameters(SimpleNamespace):
    """Settings as attributes, with the two methods that pytracking's trackers call on their `params`."""

    def get(self, name: str, *default: Any) -> Any:
        return getattr(self, name, *default)

    def has(self, name: str) -> bool:
        return hasattr(self, name)


def construct(name: str, kind: Callable[..., Any], settings: Mapping[str, Any], seed: int) -> Constructed:
    """Settings become keywords, a `Tracker`'s `settings`, or attributes of pytracking's `params`."""
    record: Any = recordable(settings)
    try:
        signature = inspect.signature(kind)
    except ValueError:  # a compiled class need not declare one
        return Constructed(kind(**settings), record, False)
    seeded, first = "seed" in signature.parameters, next(iter(signature.parameters), None)
    positional, keywords = [], dict(settings)
    if isinstance(kind, type) and issubclass(kind, Tracker):
        if first in ("settings", "args"):
            record = validate(name, kind.settings_type, settings)
            positional, keywords = [record], {}
        if kind.init is not Tracker.init and kind.update is not Tracker.update:
            kind.__abstractmethods__ -= {"_start", "_step"}  # it has no use for them
    elif first == "params" and hasattr(kind, "initialize"):
        others = signature.parameters.keys() - {"params"}
        attributes = {key: keywords.pop(key) for key in settings if key not in others}
        if attributes or signature.parameters["params"].default is inspect.Parameter.empty:
            positional = [_parameters(attributes)]
    keywords |= {"seed": seed} if seeded else {}
    try:
        signature.bind(*positional, **keywords)
    except TypeError as error:
        raise InputError(f"bad settings for {name}: {error}") from None
    inner = kind(*positional, **keywords)
    if isinstance(inner, Tracker):
        inner.seed = seed  # also where its constructor does not pass one on
    return Constructed(inner, record, seeded)


def recordable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as plain values that a stored run can hold."""
    return msgspec.to_builtins(
        dict(settings), enc_hook=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
    )


def _parameters(attributes: dict[str, Any]) -> Any:
    """The setting `params` may name a pytracking parameter file or module, on which the others are set."""
    parameters = attributes.pop("params", {})
    if isinstance(parameters, str):
        parameters = loading.load(f"{parameters}:parameters")()
    elif isinstance(parameters, Mapping):
        parameters = Parameters(**parameters)
    for key, value in attributes.items():
        setattr(parameters, key, value)
    return parameters
