"""Runs made by hand for the reports' tests. Their scores can be worked out on paper."""

import csv

import msgspec
import numpy as np

from parttrack_cli.datasets.catalog import DataRoot
from parttrack_cli.datasets.sequence import Annotation, Sequence
from parttrack_cli.evaluation.results import Results
from parttrack_cli.evaluation.store import Experiment, Rows, Store
from parttrack_cli.evaluation.store.catalog import Catalog
from parttrack_cli.evaluation.store.records import (
    FORMAT,
    Pass,
    Run,
    SequenceRecord,
    Setup,
    Version,
)
from parttrack_cli.files import digest
from parttrack_cli.paper.chapter import write_report

FRAMES = 20
TRUTH = np.tile([10.0, 10, 30, 20], (FRAMES, 1))
AWKWARD = ["=1+1", "<img src=x onerror=alert(1)>", "_a$b^{$|*&%#\\", "../../up", "[x]--</script>"]


def source(name, rules="otb", truth=TRUTH, attributes=()):
    annotation = Annotation("set", name, truth, 0, rules, attributes=attributes, frame_size=(80, 60))
    return SequenceRecord(f"set/{name}", annotation, fingerprint="same", frames=name)


def paper_source(alias, stand_in=False):
    return msgspec.structs.replace(
        source(alias, "paper"), key=f"paper/{alias}", alias=alias, stand_in=stand_in
    )


def boxes(off, since=FRAMES // 2):
    """On the truth, then `off` pixels to its right: 10 gives an overlap of 0.5, and 30 of nothing."""
    moved = TRUTH.copy()
    moved[since:, 0] += off
    return moved


def run(label, on, off=0, *, fps=100, code="", **changes):
    """Runs of one label and one `code` are one version."""
    one = Pass(0, boxes(off), np.full(FRAMES, 1 / fps) if fps else None)
    fields = {"protocol": "ope", "variant": "exact", "passes": [one]} | changes
    setup = Setup(label, label, code_version=code, version=digest(ascii((label, code)).encode()))
    return Run(format=FORMAT, package_version="0", created=0, setup=setup, source=on, **fields)


def store(folder, runs, name="suite", side=(), missing=(), sources=(), **fields):
    """Save runs, and the experiment that makes them one section. `sources` may add sequences without runs."""
    sequences = {source.key: source for source in (*(one.source for one in runs), *sources)}
    missing = dict.fromkeys(missing, "not found")
    experiment = Experiment(
        name=name, protocol=runs[0].protocol, sequences=sequences, missing=missing, **fields
    )
    with Catalog.editing(made := Store(folder)) as catalog:
        for one in runs:
            version = catalog.versions.get(one.setup.version, Version(one.setup, {}, [one.setup.tracker]))
            catalog.enrol(version)
            version.finished = experiment.used = catalog.now()
            rows = experiment.trackers.setdefault(version.id, Rows([], side=version.label in side))
            rows.repeats = list(dict.fromkeys([*rows.repeats, one.variant]))
            rows.add(one.source.key, one.variant, made.save(one))
        catalog.add(experiment)
    return made


def report(folder, **options):
    return write_report(Results.of(folder), DataRoot(folder / "no-data", True), **options)


def sections(folder="parttrack-out"):
    """By title. No stored file may be damaged."""
    results = Results.of(folder)
    found = {section.title: section for section in results.sections}
    assert not results.damaged and len(found) == len(results.catalog.experiments)
    return found


def means(folder="parttrack-out"):
    """Each tracker's mean overlap, in each section."""
    return {
        title: {label: round(total["overlap"], 6) for label, total in section.totals.items()}
        for title, section in sections(folder).items()
    }


def table(path):
    """A CSV file's rows, by their first cell."""
    return {next(iter(row.values())): row for row in rows(path)}


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


class NumberedFrames:
    """Frame n is plain grey, of level 10 n."""

    def __len__(self):
        return FRAMES

    def pixels(self, start=0):
        return (np.full((60, 80), 10 * row, np.uint8) for row in range(start, FRAMES))


def find_frames(locator, wanted):
    """Takes the place of Locator.find."""
    return Sequence(wanted.annotation, NumberedFrames())
