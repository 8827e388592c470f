"""Finds a user's class from `module:Class` or `file.py:Class`. Errors of its own code pass unchanged."""

import importlib
import os
import sys
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType
from typing import Any

from parttrack_cli.errors import InputError
from parttrack_cli.files import digest

_folders: set[Path] = set()  # those put on the import path so far


def load(target: str) -> Callable[..., Any]:
    """Import the module or run the file, and return the class."""
    place, _, name = target.rpartition(":")
    if place.endswith(".py"):
        module = _run_file(Path(place).expanduser())
    elif all(place.split(".")) and "/" not in place:
        _search_first(Path.cwd())
        module = import_named(place)
    else:
        raise InputError(f"tracker {target!r}: write it as module:Class or file.py:Class")
    return class_in(module, name, place)


def import_named(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise InputError(f"no module {name!r} is installed or in the current folder") from None
        raise  # the module is there, and lacks something itself


def class_in(module: ModuleType, name: str, place: str) -> Callable[..., Any]:
    try:
        found = attrgetter(name)(module)
    except AttributeError:
        found = None
    if not callable(found):
        raise InputError(f"{place} has no class {name!r}")
    return found


def _run_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    path = path.resolve()
    root = path.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent  # a file in a package may use relative imports
    _search_first(root)
    _search_first(path.parent)
    # Files of one name in two folders, or one file before and after an edit, are different modules.
    source = path.read_bytes()
    stem = f"{path.stem.replace('.', '_')}_{digest(os.fsencode(path), source)}"
    name = ".".join([*path.parent.relative_to(root).parts, stem])
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec is not None
        module = sys.modules[name] = module_from_spec(spec)
        try:
            # Cached bytecode would miss an edit made within the same second.
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _search_first(folder: Path) -> None:
    """Make a folder importable, also where another tracker's folder had modules of the same names."""
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    importlib.invalidate_caches()
    others = _folders - {folder}
    _folders.add(folder)
    names = {module.name for module in iter_modules([str(folder)])} - {"parttrack_cli"}
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        if top in names and (file := getattr(module, "__file__", None)):
            places = {Path(file).with_suffix(""), *Path(file).parents}
            if any(other / top in places for other in others):
                del sys.modules[name]
