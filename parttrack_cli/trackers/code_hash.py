"""Hashes a module with the code that it imports, so that a change of code outdates stored runs."""

import ast
import functools
import sys
import sysconfig
from collections.abc import Collection
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from parttrack_cli.files import digest


def source_digest(start: ModuleSpec, skip: Collection[str] = ()) -> str:
    """A hash of a module and, in turn, of what it imports, other than libraries and the modules in `skip`.

    Imports are read from the text, so those inside functions count. Comments and layout do not.
    """
    own = {start.name.partition(".")[0], "parttrack_cli"}
    seen = {start.name, *skip}
    hashes, waiting = [], [start]
    while waiting:
        spec = waiting.pop()
        code, imported = _read(spec)
        hashes.append(code if spec is start else f"{spec.name} {code}")
        for name in {spec.name.rpartition(".")[0], *imported} - seen:
            seen.add(name)
            if (found := _find(name, own)) is not None:
                waiting.append(found)
    return digest(*(line.encode() for line in sorted(hashes)))


def _find(name: str, own: Collection[str]) -> ModuleSpec | None:
    """Where a module lies, without running it; None for one of a library, or a name that is no module."""
    top, *below = name.split(".")
    try:
        spec = find_spec(top)
    except (ImportError, ValueError):
        return None
    if spec is None or (top not in own and _is_library(spec)):
        return None
    for part in below:
        places = list(spec.submodule_search_locations or ())
        full = f"{spec.name}.{part}"
        if (spec := PathFinder.find_spec(part, places)) is None:
            return None
        spec.name = full
    return spec


def _is_library(spec: ModuleSpec) -> bool:
    place = Path(spec.origin or next(iter(spec.submodule_search_locations or ()), ""))
    if spec.name in sys.builtin_module_names or place.is_relative_to(sysconfig.get_path("stdlib")):
        return True
    return spec.origin == "frozen" or not {"site-packages", "dist-packages"}.isdisjoint(place.parts)


def _read(spec: ModuleSpec) -> tuple[str, frozenset[str]]:
    """A module's hash, and the names that it may import."""
    path = Path(spec.origin or "")
    if not path.is_file():
        return "", frozenset()  # a package without __init__.py
    if path.suffix != ".py":
        return digest(path.read_bytes()), frozenset()  # compiled
    return _parse(path.read_bytes(), spec.parent)


@functools.lru_cache(maxsize=1024)
def _parse(source: bytes, package: str) -> tuple[str, frozenset[str]]:
    names: set[str] = set()
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return digest(source), frozenset()  # harmless until it is really imported
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(package):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names.update([module, *(f"{module}.{alias.name}" for alias in node.names)])
    return digest(ast.unparse(tree).encode()), frozenset(names)
