"""Writes stored one-pass runs as other toolkits and evaluation servers want them."""

import zipfile
from pathlib import Path

import numpy as np

from parttrack_cli import files
from parttrack_cli.datasets.boxes.reader import format_boxes
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.records import Run
from parttrack_cli.evaluation.sections import Section

SERVERS = {"got10k-zip": "got10k", "trackingnet-zip": "trackingnet"}  # format -> the rules of its sequences


def to_folder(section: Section, label: str, folder: Path) -> Path:
    """The got10k toolkit's layout, in `folder`/TRACKER."""
    target = folder / files.safe_name(label)
    for name, text in _got10k_files(section, label).items():
        files.write(target / name, text)
    return target


def to_zip(section: Section, label: str, server: str, path: Path) -> Path:
    """A submission, which has to be whole: servers score a missing sequence as zero, or refuse it."""
    if any(source.annotation.rules != SERVERS[server] for source in section.sources.values()):
        raise InputError(f"{section.title} is not a suite of the {server.removesuffix('-zip')} data set")
    lacking = [
        *section.listing.missing,
        *(k for k in section.listing.sequences if (label, k) not in section.cells),
    ]
    if lacking:
        raise InputError(
            f"{label} has no run on {len(lacking)} sequences of {section.title}, such as {lacking[0]}"
        )
    contents = _got10k_files(section, label)
    with files.atomic(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in contents.items():
            if not name.startswith("times/"):
                archive.writestr(name, text)
    return path


def _got10k_files(section: Section, label: str) -> dict[str, str]:
    contents = {}
    for key, source in section.sources.items():
        if (label, key) not in section.cells:
            continue
        runs, name = section.cells[label, key].runs, _got10k_name(source.alias or source.annotation.name, key)
        if source.annotation.rules == "got10k":
            # The server takes up to three repeats, all from the given box.
            runs = [run for run in runs if run.shift == (0, 0)][:3]
            for number, run in enumerate(runs, 1):
                contents[f"{name}/{name}_{number:03}.txt"] = format_boxes(run.passes[0].boxes)
            contents[f"{name}/{name}_time.txt"] = _times(runs)
        else:
            contents[f"{name}.txt"] = format_boxes(runs[0].passes[0].boxes)
            contents[f"times/{name}_time.txt"] = _times(runs[:1])
    return {name: text for name, text in contents.items() if text}


def _got10k_name(name: str, key: str) -> str:
    if key.startswith("otb/"):
        return "Human4" if name == "Human4-2" else files.safe_name(name.replace("-", "."))
    return files.safe_name(name)


def _times(runs: list[Run]) -> str:
    columns = [run.passes[0].seconds for run in runs if run.passes[0].seconds is not None]
    return "".join(",".join(f"{value:.8f}" for value in row) + "\n" for row in np.array(columns).T)
