"""Reads annotations without their frames, to score results that were made elsewhere."""

from dataclasses import replace
from pathlib import Path

from parttrack_cli.datasets.layouts import LAYOUTS, find_targets
from parttrack_cli.datasets.layouts.base import Contents, Target
from parttrack_cli.datasets.layouts.otb import Otb
from parttrack_cli.datasets.layouts.plain import box_files
from parttrack_cli.datasets.layouts.vot import Vot
from parttrack_cli.datasets.resolve.library import Library
from parttrack_cli.datasets.resolve.lookup import resolve
from parttrack_cli.datasets.resolve.names import name_key
from parttrack_cli.datasets.root import DataRoot, MissingSequence, plain_path
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.errors import InputError

ORIGINS = {layout.rules: layout.origin for layout in LAYOUTS}


def read_truth(folder_or_suite: str, root: DataRoot, rules: str | None = None) -> list[Annotation]:
    """From a flat folder of NAME.txt, a tree in any layout, or a suite. `rules` overrides the set's own."""
    if rules is not None and rules not in ORIGINS:
        raise InputError(f"no benchmark is called {rules}; choose from {', '.join(sorted(ORIGINS))}")
    library = Library(root)
    if folder_or_suite.lower() != PAPER and (files := _flat_files(plain_path(folder_or_suite))):
        return [_from_file(file, rules or "otb", library) for file in files]
    annotations = [
        one for member in resolve(folder_or_suite, library, "suite").members if (one := member.annotation())
    ]
    if not annotations:
        raise MissingSequence(f"{folder_or_suite}: none of its annotations are in {root.path}")
    return [replace(annotation, rules=rules) for annotation in annotations] if rules else annotations


def _flat_files(folder: Path) -> list[Path]:
    """The box files of a folder that holds no sequence."""
    files = box_files(Contents(folder)) if folder.is_dir() else []
    if not files or any(target.boxes.is_file() for target in find_targets(folder)):
        return []
    seen: dict[str, Path] = {}
    for file in files:
        if seen.setdefault(name_key(file.stem), file) != file:
            raise InputError(f"{seen[name_key(file.stem)]} and {file} annotate the same sequence; remove one")
    return files


def _from_file(file: Path, rules: str, library: Library) -> Annotation:
    folder = file.parent
    if rules == "otb":
        return Otb.named(file.stem, file, folder, folder).annotation("otb")
    target = (Vot if rules == "vot" else Target)(file.stem, file, folder, folder)
    annotation = target.annotation(library.set_of(target) if rules == "paper" else rules)
    return replace(annotation, origin=ORIGINS[rules], rules=rules)
