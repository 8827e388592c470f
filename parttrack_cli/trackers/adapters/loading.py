"""Finds a user's class from `module:Class` or `file.py:Class`, and calls it with its settings and seed.

Errors of the user's own code pass unchanged.
"""

import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.util import module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType, SimpleNamespace
from typing import Any

from parttrack_cli.errors import InputError
from parttrack_cli.files import digest
from parttrack_cli.trackers.base import Tracker
from parttrack_cli.trackers.settings import as_builtins, no_such_setting, validate

_folders: set[Path] = set()  # Those that were put on the import path.
_sources: dict[Path, bytes] = {}  # The content with which each file was last run.


def load(target: str) -> Callable[..., Any]:
    """Import the module or the file, and return the class."""
    where, _, name = target.rpartition(":")
    if where.endswith(".py"):
        module = _import_file(Path(where).expanduser())
    elif all(where.split(".")) and "/" not in where:
        _search_first(Path.cwd())
        module = _import_module(where)
    else:
        raise InputError(f"tracker {target!r}: write it as module:Class or file.py:Class")
    with suppress(AttributeError):
        if callable(found := attrgetter(name)(module)):
            return found
    raise InputError(f"{where} has no class {name!r}")


def _import_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise InputError(f"no module {name!r} is installed or in the current folder") from None
        raise  # The module is there, and lacks something itself.


def _import_file(path: Path) -> ModuleType:
    """Import a file under its own name, by which a spawned process finds it, and anew after an edit."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    path, source = path.resolve(), path.read_bytes()
    # The file may be part of a package, which is imported from the folder above its outermost __init__.py.
    root = next((folder for folder in path.parents if not _is_package(folder)), path.parent)
    _search_first(root)
    _search_first(path.parent)
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # Research code imports from the top of its checkout.
    packages = path.parent.relative_to(root).parts
    with suppress(ImportError, ValueError):  # There is no package, or the file may run without it.
        importlib.import_module(".".join(packages))
    name = ".".join([*packages, path.stem])
    if "." in path.stem or (name in sys.modules and _file_of(sys.modules[name]) != path):
        name = ".".join([*packages, f"plugin_{digest(os.fsencode(path))}"])  # Its own name cannot be had.
    if name not in sys.modules or _sources.setdefault(path, source) != source:
        spec = spec_from_file_location(name, path)
        assert spec is not None
        _sources[path], sys.modules[name] = source, module_from_spec(spec)
        try:
            exec(compile(source, path, "exec"), vars(sys.modules[name]))  # Bytecode may miss a quick edit.
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _is_package(folder: Path) -> bool:
    return "." not in folder.name and (folder / "__init__.py").is_file()


def _search_first(folder: Path) -> None:
    """Make a folder importable. Modules of the same names from another tracker's folder are forgotten."""
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    importlib.invalidate_caches()
    _folders.add(folder)
    names = {module.name for module in iter_modules([str(folder)])} - {"parttrack_cli"}
    namesakes = {other / name for other in _folders - {folder} for name in names}
    for name, module in list(sys.modules.items()):
        file = name.partition(".")[0] in names and getattr(module, "__file__", None)
        if file and namesakes & {Path(file).with_suffix(""), *Path(file).parents}:
            del sys.modules[name]


def construct(name: str, kind: Callable[..., Any], settings: Mapping[str, Any], seed: int) -> tuple[Any, Any]:
    """Return the user's object, and its settings as they are to be stored with its runs.

    Settings become keywords, a `Tracker`'s `settings`, or attributes of pytracking's `params`.
    """
    stored, accepted, keywords = as_builtins(settings, str), parameters_of(kind), dict(settings)
    first, positional = next(iter(accepted), ""), []
    if isinstance(kind, type) and issubclass(kind, Tracker):
        if first in ("settings", "args"):
            stored = validate(name, kind.settings_type, settings)
            positional, keywords = [stored], {}
    elif first == "params" and hasattr(kind, "initialize"):
        keywords = {key: settings[key] for key in settings.keys() & accepted.keys() - {"params"}}
        if len(keywords) < len(settings) or accepted["params"].default is inspect.Parameter.empty:
            positional = [_pytracking_params(name, kind, settings)]
    inner = _call(name, kind, positional, keywords | ({"seed": seed} if "seed" in accepted else {}))
    if isinstance(inner, Tracker):
        inner.seed = seed  # Its constructor may not have passed the seed on.
    return inner, stored


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    with suppress(ValueError):  # Compiled code need not declare any.
        return inspect.signature(function).parameters
    return {}


def _call(name: str, function: Callable[..., Any], positional: list[Any], keywords: dict[str, Any]) -> Any:
    try:
        with suppress(ValueError):
            inspect.signature(function).bind(*positional, **keywords)
    except TypeError as error:
        raise InputError(f"bad settings for {name}: {error}") from None
    return function(*positional, **keywords)


class Parameters(SimpleNamespace):
    """Settings as attributes, with the two methods that pytracking's trackers call on their `params`."""

    def get(self, name: str, *default: Any) -> Any:
        return getattr(self, name, *default)

    def has(self, name: str) -> bool:
        return hasattr(self, name)


def _pytracking_params(name: str, kind: Any, settings: Mapping[str, Any]) -> Any:
    """Make `params`, perhaps from a parameter file. Settings that no function takes become its attributes."""
    params, taken, code = settings.get("params", {}), {*parameters_of(kind)}, _source_files(kind)
    if isinstance(params, str | Path):
        function = load(f"{params}:parameters")
        arguments = parameters_of(function).keys()
        params = _call(name, function, [], {key: settings[key] for key in settings.keys() & arguments})
        taken |= arguments
    elif isinstance(params, Mapping):
        params = Parameters(**params)
    for key in sorted(settings.keys() - taken):
        if not hasattr(params, key) and not _is_mentioned(key, code):
            raise no_such_setting(name, key, [*getattr(params, "__dict__", ()), *sorted(taken)])
        setattr(params, key, settings[key])
    with suppress(AttributeError):  # OSTrack's family reads this, and only its own runner sets it.
        params.debug = getattr(params, "debug", 0)
    return params


def _is_mentioned(key: str, code: list[Path]) -> bool:
    """Tell whether a tracker may read a parameter that its file lacks, as in params.get("rate", 0.1)."""
    use = re.compile(rf"""[."']{re.escape(key)}\b""".encode())
    return key.isidentifier() and (not code or any(use.search(file.read_bytes()) for file in code))


def _source_files(kind: type) -> list[Path]:
    """List the imported files beside a class and in its bases' packages. A notebook's class has none."""
    if kind.__module__ == "__main__" or kind.__module__ not in sys.modules:
        return []
    packages = {base.__module__.split(".")[0] for base in kind.mro()}
    packages |= {sibling.stem for sibling in _file_of(sys.modules[kind.__module__]).parent.iterdir()}
    modules = [module for name, module in sys.modules.copy().items() if name.split(".")[0] in packages]
    return [file for file in map(_file_of, modules) if file.suffix == ".py"]


def _file_of(module: ModuleType) -> Path:
    return Path(getattr(module, "__file__", None) or "")
