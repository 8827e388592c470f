"""Runs made by hand for the reports' tests. Their scores can be worked out on paper."""

import csv

import msgspec
import numpy as np

from parttrack_cli.datasets.catalog import DataRoot
from parttrack_cli.datasets.sequence import Annotation, Sequence
from parttrack_cli.evaluation.storage.records import (
    FORMAT,
    Pass,
    Request,
    Run,
    SequenceRecord,
    Setup,
    TrackerChoice,
)
from parttrack_cli.evaluation.store import Store
from parttrack_cli.report.build import build

FRAMES = 20
TRUTH = np.tile([10.0, 10, 30, 20], (FRAMES, 1))
AWKWARD = ["=1+1", "<img src=x onerror=alert(1)>", "_a$b^{$|*&%#\\", "../../up", "[x]--</script>"]


def source(name, rules="otb", truth=TRUTH, attributes=()):
    annotation = Annotation("set", name, truth, 0, rules, attributes=attributes, frame_size=(80, 60))
    return SequenceRecord(f"set/{name}", annotation, fingerprint="same")


def paper_source(alias, stand_in=False):
    return msgspec.structs.replace(
        source(alias, "paper"), key=f"paper/{alias}", alias=alias, stand_in=stand_in
    )


def boxes(off, since=FRAMES // 2):
    """On the truth, then `off` pixels to its right: 10 gives an overlap of 0.5, and 30 of nothing."""
    moved = TRUTH.copy()
    moved[since:, 0] += off
    return moved


def run(label, on, off=0, *, fps=100, **changes):
    one = Pass(0, boxes(off), np.full(FRAMES, 1 / fps) if fps else None)
    fields = {"protocol": "ope", "variant": "exact", "passes": [one]} | changes
    return Run(format=FORMAT, package_version="0", created=0, setup=Setup(label, label), source=on, **fields)


def store(folder, runs, name="suite", listed=None, missing=()):
    """Save runs, and the request that makes them one section."""
    made = Store(folder)
    for one in runs:
        made.save(one)
    labels = listed or [one.setup.label for one in runs]
    request = Request(
        name=name,
        protocol=runs[0].protocol,
        sequences={one.source.key: one.source.version for one in runs},
        missing=dict.fromkeys(missing, "not found"),
        trackers=dict.fromkeys(labels, TrackerChoice(runs[0].setup.version, [])),
    )
    made.save_request(request)
    return made


def report(folder, **options):
    return build(Store(folder), DataRoot(folder / "no-data", True), **options)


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

    def read(self, start=0):
        return (np.full((60, 80), 10 * row, np.uint8) for row in range(start, FRAMES))


def find_frames(locator, wanted):
    """Takes the place of Locator.find."""
    return Sequence(wanted.annotation, NumberedFrames())
