"""Stored runs as rows: `load_results` and `load_boxes` of the Python API, and the rows of results.csv."""

import json
import math
import os
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace

from parttrack_cli import files
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.sections.cells import ScoredRun, repeat_order
from parttrack_cli.evaluation.sections.history import History
from parttrack_cli.evaluation.sections.matching import is_withdrawn
from parttrack_cli.evaluation.sections.outlines import stored_sections
from parttrack_cli.evaluation.sections.section import some
from parttrack_cli.evaluation.storage.records import Pass, Run
from parttrack_cli.evaluation.store import Store

if TYPE_CHECKING:
    import pandas as pd

MEASURES = (
    "overlap", "overlap_sd", "centre_error", "centre_error_sd", "success", "success_75", "auc", "precision",
    "normalised_precision", "accuracy", "failures", "robustness", "eao", "f_score", "recall",
)  # fmt: skip
COLUMNS = (
    "tracker", "settings", "set", "sequence", "protocol", "repeat", "rules", "frames", *MEASURES, "fps",
    "source", "stand_in", "seed", "shift_x", "shift_y", "scale", "truth", "tracker_version",
    "sequence_fingerprint", "package_version",
)  # fmt: skip


def row_of(run: ScoredRun) -> dict[str, Any]:
    """The run's values for COLUMNS. A measure that its protocol lacks is NaN."""
    source, score = run.source, run.score
    group, _, name = source.key.rpartition("/")
    return {
        "tracker": run.setup.label,
        "settings": json.dumps(run.setup.overrides, sort_keys=True, ensure_ascii=False),
        "set": group,
        "sequence": name,
        "protocol": run.protocol,
        "repeat": run.variant,
        "rules": score.rules.title,
        "frames": score.frames,
        **{measure: score.measures.get(measure, math.nan) for measure in MEASURES},
        "fps": score["fps"],
        "source": source.origin,
        "stand_in": source.stand_in,
        "seed": run.seed,
        "shift_x": run.shift[0],
        "shift_y": run.shift[1],
        "scale": source.scale,
        "truth": source.truth_id,
        "tracker_version": run.setup.version,
        "sequence_fingerprint": source.fingerprint or "",
        "package_version": run.package_version,
    }


def load_results(folder: str | os.PathLike[str] = "parttrack-out") -> "pd.DataFrame":
    """A row for each run stored in an output folder, however many sections show it.

    The columns are `tracker`, `settings` (the overridden ones, as JSON), `set`, `sequence`, `protocol`,
    `repeat`, `rules`, `frames` (those scored), every measure, `fps`, and what docs/api.md lists besides.
    Runs that a later command found outdated are left out. A damaged run raises InputError.
    """
    import pandas as pd

    sections, damaged = stored_sections(_open(folder))
    if damaged:
        raise InputError(f"{damaged[0]}; run its command again, or delete it")
    table = pd.DataFrame([row_of(run) for section in sections for run in section.owned], columns=COLUMNS)
    return table.sort_values(["tracker", "set", "sequence", "protocol", "repeat"], ignore_index=True)


def load_boxes(
    folder: str | os.PathLike[str],
    tracker: str,
    sequence: str,
    *,
    protocol: str | None = None,
    repeat: str | None = None,
    truth: str | None = None,
) -> "pd.DataFrame":
    """A row for each frame of one stored run, the first included.

    The arguments are values of the columns of `load_results`; `sequence` may also be "set/name".
    By default the run is the one-pass run, its first repeat, on the truth that was last used.

    The columns are `frame` (from 1), `x`, `y`, `w`, `h` (with the annotation's size and origin),
    `confidence`, `lost`, `seconds`, the true box as `truth_x` and so on, `overlap`, `centre_error`, and
    `pass`, which counts the tracker's starts from 0. What is not known or not scored is NaN.
    """
    import pandas as pd

    run = _pick(_open(folder), tracker, sequence, protocol, repeat, truth)
    passes = (pd.DataFrame(_frames(run, one) | {"pass": number}) for number, one in enumerate(run.passes))
    return pd.concat(passes, ignore_index=True)


def _open(folder: str | os.PathLike[str]) -> Store:
    store = Store(os.path.expanduser(folder))  # noqa: PTH111
    if not store.has_runs():
        raise InputError(
            f"{store.folder} holds no stored runs; `parttrack eval`, `run` and `score` make them"
        )
    return store


def _pick(
    store: Store, tracker: str, sequence: str, protocol: str | None, repeat: str | None, truth: str | None
) -> Run:
    stored = store.files_of(tracker)
    if not stored:
        firsts = {path.parts[-4]: path for paths in store.index().values() for path in paths}
        labels = sorted(store.load(path).setup.label for path in firsts.values())
        raise InputError(f"no tracker is stored as {tracker!r}; there are {some(labels)}")
    name = files.safe_name(sequence.rpartition("/")[2])
    runs = [store.load(path) for slot, path in stored if slot.name == name]
    runs = [run for run in runs if sequence in (run.source.key, run.source.key.rpartition("/")[2])]
    if not runs:
        names = sorted({slot.name for slot, _ in stored})
        raise InputError(f"{tracker} has no run on {sequence!r}; it has {some(names)}")
    history = History(store.requests()[0])
    if not (runs := [run for run in runs if not is_withdrawn(run, history)]):
        raise InputError(f"{tracker}'s run on {sequence} is outdated, and could not be made again")
    if protocol is None and any(run.protocol == "ope" for run in runs):
        protocol = "ope"
    for column, wanted, value_of in (
        ("protocol", protocol, lambda run: run.protocol),
        ("repeat", repeat, lambda run: run.variant),
        ("truth", truth, lambda run: run.source.truth_id),
    ):
        values = sorted(set(map(value_of, runs)))
        if wanted not in values and (wanted is not None or (column == "protocol" and len(values) > 1)):
            raise InputError(f"for {tracker} on {sequence}, pass {column}= with one of {some(values)}")
        runs = [run for run in runs if wanted in (None, value_of(run))]
    if len(keys := sorted({run.source.key for run in runs})) > 1:
        raise InputError(f"several sequences are called {sequence!r}; pass one of {some(keys)}")
    newest = max(runs, key=lambda run: run.created)
    alike = (newest.source.truth_id, newest.setup.version)
    repeats = (run for run in runs if (run.source.truth_id, run.setup.version) == alike)
    return min(repeats, key=repeat_order)


def _frames(run: Run, one: Pass) -> dict[str, Any]:
    scored = metrics.frame_scores(replace(run, passes=[one]))
    measured = np.full((2, len(run.source.annotation.truth)), np.nan)
    measured[:, scored.rows[scored.labelled]] = np.array([scored.overlap, scored.centre_error])[
        :, scored.labelled
    ]
    true = run.source.annotation.truth[one.rows]
    return {
        "frame": one.rows + 1,
        **dict(zip("xywh", one.boxes.T, strict=True)),
        "confidence": math.nan if one.confidence is None else one.confidence,
        "lost": False if one.lost is None else one.lost,
        "seconds": math.nan if one.seconds is None else one.seconds,
        **{f"truth_{side}": column for side, column in zip("xywh", true.T, strict=True)},
        "overlap": measured[0, one.rows],
        "centre_error": measured[1, one.rows],
    }
