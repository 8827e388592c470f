"""Writes stored one-pass runs as other toolkits and evaluation servers want them."""

import glob
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from parttrack_cli import files
from parttrack_cli.datasets.boxes.reader import format_boxes
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.store.records import Run, SequenceRecord
from parttrack_cli.evaluation.wording import some

SERVERS = {"got10k-zip": "got10k", "trackingnet-zip": "trackingnet"}  # format -> the rules of its sequences


def to_folders(section: Section, labels: list[str], folder: Path) -> list[Path]:
    """The got10k toolkit's layout, in `folder`/TRACKER. Nothing is written unless everything can be.

    What is left of an earlier export would be scored with this one, so it is removed.
    """
    ledgers = [files.Ledger(folder / files.safe_name(label)) for label in labels]
    names = _names(section)
    leftovers: list[Path] = []
    with ExitStack() as drafts:
        for label, ledger in zip(labels, ledgers, strict=True):
            written = set()
            for name, text in _got10k_files(section, label):
                drafts.enter_context(ledger.draft(name, section.experiment.name)).write_text(text)
                written.add(name)
            others = {one for name in names.values() for one in _files_of(name, ledger.folder)} - written
            ledger.check(*sorted(others))
            leftovers += [ledger.folder / name for name in others]
    for path in leftovers:
        path.unlink()
    for ledger in ledgers:
        ledger.remove_stale(recipe=section.experiment.name)
    return [ledger.folder for ledger in ledgers]


def to_zip(section: Section, label: str, server: str, path: Path) -> Path:
    """A submission, which has to be whole: servers score a missing sequence as zero, or refuse it."""
    if any(source.annotation.rules != SERVERS[server] for source in section.sources.values()):
        raise InputError(f"{section.title} is not a suite of the {server.removesuffix('-zip')} data set")
    if missing := section.experiment.missing:
        raise InputError(
            f"{label} has no run on {len(missing)} sequences of {section.title}: {some(missing)}"
        )
    with files.output(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in _got10k_files(section, label):
            if not name.startswith("times/"):
                archive.writestr(name, text)
    return path


def _got10k_files(section: Section, label: str) -> Iterator[tuple[str, str]]:
    """Each file's name and text."""
    for key, name in _names(section).items():
        runs = section.cells[label, key].runs
        if section.sources[key].annotation.rules == "got10k":
            # The server takes up to three repeats, all from the given box.
            runs = [run for run in runs if run.shift == (0, 0)][:3]
            for number, run in enumerate(runs, 1):
                yield f"{name}/{name}_{number:03}.txt", format_boxes(run.passes[0].boxes)
            times = f"{name}/{name}_time.txt"
        else:
            runs, times = runs[:1], f"times/{name}_time.txt"
            yield f"{name}.txt", format_boxes(runs[0].passes[0].boxes)
        if text := _times(runs):
            yield times, text


def _files_of(name: str, folder: Path) -> list[str]:
    """The files in a tracker's folder that a toolkit would read as results for this sequence."""
    name = glob.escape(name)
    patterns = (f"{name}.txt", f"times/{name}_time.txt", f"{name}/{name}_[0-9t]*.txt")
    return [one for pattern in patterns for one in glob.glob(pattern, root_dir=folder)]  # noqa: PTH207


def _names(section: Section) -> dict[str, str]:
    """What each sequence's files are called, by its key."""
    keys: dict[str, str] = {}
    for key, source in section.sources.items():
        if (other := keys.setdefault(_got10k_name(source), key)) != key:
            raise InputError(f"{other} and {key} would be written to one file; export them as two suites")
    return {key: name for name, key in keys.items()}


def _got10k_name(source: SequenceRecord) -> str:
    name = source.name
    if source.key.startswith("otb/"):
        return "Human4" if name == "Human4-2" else name.replace("-", ".")
    return name if name == Path(name).name and not name.startswith(".") else files.safe_name(name)


def _times(runs: list[Run]) -> str:
    columns = [run.passes[0].seconds for run in runs if run.passes[0].seconds is not None]
    return "".join(",".join(f"{value:.8f}" for value in row) + "\n" for row in np.array(columns).T)
