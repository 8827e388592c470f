"""Calls a handler before this process does certain things. No hook can be removed again."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import wraps
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

Handler = Callable[..., None]  # gets the arguments of the event or call

_thread = threading.local()


def on_events(handlers: Mapping[str, Handler]) -> None:
    """By the names of Python's audit events."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in handlers:
            _handle(handlers[event], *arguments)

    sys.addaudithook(audit)


def on_call(module: Any, name: str, handler: Handler) -> None:
    """For a function that raises no audit event."""
    function = getattr(module, name)

    @wraps(function)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        _handle(handler, *arguments, *keywords.values())
        return function(*arguments, **keywords)

    setattr(module, name, watched)
    for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if function in able:
            able.add(watched)


def on_variable(handler: Handler) -> None:
    """For each environment variable that is looked up: its name, and whether all are being copied."""
    listed: set[str] = set()

    class Environment(type(os.environ)):  # type: ignore[misc]
        def __iter__(self) -> Iterator[str]:
            listed.update(super().__iter__())
            return super().__iter__()

        def __getitem__(self, key: str) -> str:
            _handle(handler, key, key in listed)
            listed.discard(key)
            return super().__getitem__(key)

    os.environ.__class__ = Environment


def ignore_bytecode(of: Callable[[str], bool]) -> None:
    """Compile these source files afresh. Cached bytecode misses an edit of equal size within a second."""
    cached = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if not of(loader.path):
            return cached(loader, name)
        return loader.source_to_code(loader.get_data(loader.path), loader.path)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


@contextmanager
def paused() -> Iterator[None]:
    """Within the block, this thread calls no handler."""
    _thread.paused = True
    try:
        yield
    finally:
        _thread.paused = False


def _handle(handler: Handler, *arguments: Any) -> None:
    if not getattr(_thread, "paused", False):
        with paused(), suppress(OSError, TypeError, ValueError):  # the call itself will report a bad path
            handler(*arguments)
