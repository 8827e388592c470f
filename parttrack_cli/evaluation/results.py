"""Scores the runs that experiments list, as one DataFrame. Every table and export is a view of it."""

import json
import math
import os
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from parttrack_cli.datasets.suites import suite_called
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.metrics.frames import pass_scores
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.store import Catalog, Damaged, Experiment, Names, Rows, Store
from parttrack_cli.evaluation.store.records import Run, Version
from parttrack_cli.evaluation.wording import some, unknown
from parttrack_cli.geometry import Mask
from parttrack_cli.masks import decode_mask

MEASURES = (
    "overlap", "overlap_sd", "centre_error", "centre_error_sd", "success", "success_75", "auc", "precision",
    "normalised_precision", "accuracy", "failures", "robustness", "eao", "f_score", "recall", "j", "f", "jf",
)  # fmt: skip
COLUMNS = [
    "tracker", "settings", "set", "sequence", "protocol", "repeat", "rules", "frames", *MEASURES, "fps",
    "source", "stand_in", "seed", "shift_x", "shift_y", "scale", "truth", "tracker_version",
    "sequence_fingerprint", "package_version", "version", "first_mask", "mask_overlap",
]  # fmt: skip
# A section's own table also has the sequence's id, whether the run counts in a mean, its file, its own record
# of the sequence, the length of its first pass, its `Score`, and a function that reads the whole run.
INNER_COLUMNS = ["id", "counts", "file", "record", "length", "score", "load"]
SELECTORS = ("protocol", "repeat", "truth", "first_mask")  # The columns that tell runs on a sequence apart.

Row = dict[str, Any]


class Results:
    """The scores in an output folder. Each run is read when it is first needed, and only once."""

    def __init__(self, catalog: Catalog, scored: dict[Path, Row] | None = None) -> None:
        self.catalog, self.store, self.names = catalog, catalog.store, Names(catalog)
        self.damaged = dict.fromkeys(catalog.damaged)  # A set of lines, in order.
        self._scored = scored or {}  # The `run_columns` of each file that has been read.

    @classmethod
    def of(cls, folder: str | os.PathLike[str]) -> "Results":
        """Open an output folder, which must hold results."""
        catalog = Catalog(Store(Path(folder).expanduser()))
        if not (catalog.experiments or catalog.damaged):
            raise InputError(f"{folder} holds no stored runs; `parttrack eval`, `run` and `score` make them")
        return cls(catalog)

    @cached_property
    def sections(self) -> list[Section]:
        """A section for each experiment, by title. Those of sequences that go by aliases come first."""
        sections = sorted(map(self.section, self.catalog.experiments), key=lambda section: section.title)
        return sorted(sections, key=lambda own: not any(record.alias for record in own.records.values()))

    def section(self, experiment: Experiment, only: Iterable[str] = ()) -> Section:
        """Score an experiment's runs, or `only` those of the versions with these ids."""
        versions, rows = {}, list[Row]()
        for version_id in (asked for asked in only or experiment.trackers if asked in experiment.trackers):
            if version := self.catalog.versions.get(version_id):
                versions[self.names.of(version)] = version
                rows += self._rows(experiment, version)
            else:
                self.damaged[f"{self.store.runs_folder} lacks the file {version_id}.version"] = None
        table = pd.DataFrame(rows, columns=COLUMNS + INNER_COLUMNS)
        return Section(self.catalog, experiment, versions, table)

    def experiments_called(self, text: str) -> list[Experiment]:
        """Find experiments by the title that commands print, or by the suite or folder that they took."""
        titles = {self.catalog.title_of(experiment): experiment for experiment in self.catalog.experiments}
        for name in (text, suite_called(text), Path(text).resolve().name):
            if name in titles:
                return [titles[name]]
            if found := [other for other in titles.values() if self.catalog.name_of(other) == name]:
                return found
        raise unknown("section", text, titles)

    def refuse_damage(self) -> None:
        """Raise InputError if any file that has been read so far is damaged."""
        if self.damaged:
            raise InputError(f"{next(iter(self.damaged))}; run its command again")

    def _rows(self, experiment: Experiment, version: Version) -> Iterator[Row]:
        """Yield a row for each of a version's runs. A damaged run is noted, and has none."""
        listed = experiment.trackers[version.id]
        for sequence_id, record in experiment.sequences.items():
            for repeat, file in listed.files.get(sequence_id, {}).items():
                path = self.store.runs_folder / file
                try:
                    self._scored[path] = self._scored.get(path) or run_columns(self.store.load(path))
                except Damaged as error:
                    self.damaged[str(error)] = None
                    continue
                score = self._scored[path]["score"]
                yield {
                    **self._scored[path],
                    **{measure: score.measures.get(measure, math.nan) for measure in MEASURES},
                    "fps": score["fps"],
                    "rules": score.rules.title,
                    "frames": score.frames,
                    "mask_overlap": score.mask_overlap,
                    "tracker": self.names.of(version),
                    "settings": json.dumps(version.setup.overrides, sort_keys=True, ensure_ascii=False),
                    "tracker_version": version.id,
                    "version": version.numbered,
                    "protocol": experiment.protocol,
                    "set": record.key.rpartition("/")[0],
                    "sequence": record.key.rpartition("/")[2],
                    "source": record.origin,
                    "stand_in": record.stand_in,
                    "scale": record.scale,
                    "truth": record.truth_id,
                    "first_mask": record.first_mask,
                    "id": sequence_id,
                    "counts": repeat in listed.repeats,
                    "file": file,
                    "load": partial(self.store.load, path),
                }


def run_columns(run: Run) -> Row:
    """Score a run, and keep what tables need of it, so that its boxes can leave the memory."""
    return {
        "repeat": run.variant,
        "seed": run.seed,
        "shift_x": run.shift[0],
        "shift_y": run.shift[1],
        "package_version": run.package_version,
        "sequence_fingerprint": run.source.fingerprint or "",
        "record": run.source,
        "length": len(run.passes[0].boxes),
        "score": metrics.score(run),
    }


def table_of(sections: list[Section]) -> pd.DataFrame:
    """Return a row for each run of these sections, with the columns of `load_results`."""
    tables = [section.table for section in sections if len(section.table)]
    table = pd.concat(tables) if tables else pd.DataFrame(columns=COLUMNS + INNER_COLUMNS)
    table = table.drop_duplicates(["file", "sequence"])[COLUMNS]
    return table.sort_values(["tracker", "set", "sequence", "protocol", "repeat"], ignore_index=True)


def load_results(folder: str | os.PathLike[str] = "parttrack-out") -> pd.DataFrame:
    """Return a row for each run in an output folder, however many tables show it.

    Args:
        folder: What commands take as `--out`. A damaged run in it raises InputError.

    Returns:
        The columns `tracker` (a name for each version), `settings` (the overridden ones, as JSON), `set`,
        `sequence`, `protocol`, `repeat`, `rules`, `frames` (those scored), every measure, `fps`, and what
        docs/api.md lists besides.

    >>> from parttrack_cli import evaluate
    >>> _ = evaluate("plus", sequences="demo", out="trial", report=False)
    >>> load_results("trial")[["tracker", "sequence", "frames"]].values.tolist()
    [['plus', 'demo', 150]]
    """
    results = Results.of(folder)
    table = table_of(results.sections)
    results.refuse_damage()
    return table


def load_boxes(folder: str | os.PathLike[str], tracker: str, sequence: str, **which: Any) -> pd.DataFrame:
    """Return a row for each frame of one stored run, the first included.

    Args:
        folder: The output folder.
        tracker: As in `load_results`.
        sequence: As in `load_results`, or "set/name".
        which: `protocol`, `repeat`, `truth` or `first_mask`, each with a value from that column of
            `load_results`. By default it is the one-pass run, in its first repeat, that was last evaluated.

    Returns:
        The columns `frame` (from 1), `x`, `y`, `w`, `h` (in the annotation's coordinates), `confidence`,
        `lost`, `seconds`, the true box as `truth_x` and so on, `overlap`, `centre_error`, and `pass`, which
        counts the tracker's starts from 0. What is not known or not scored is NaN.

    >>> from parttrack_cli import evaluate
    >>> _ = evaluate("plus", sequences="demo", out="trial", report=False)
    >>> load_boxes("trial", "plus", "demo").loc[0, ["frame", "overlap"]].values.astype(float)
    array([1., 1.])
    """
    run, tables = _find_run(folder, tracker, sequence, which), []
    for number, pass_ in enumerate(run.passes):
        table = pd.DataFrame(pass_.boxes, pass_.rows, list("xywh"))  # It is indexed by the truth's rows.
        table.insert(0, "frame", pass_.rows + 1)
        table["confidence"] = math.nan if pass_.confidence is None else pass_.confidence
        table["lost"] = False if pass_.lost is None else pass_.lost
        table["seconds"] = math.nan if pass_.seconds is None else pass_.seconds
        table[["truth_x", "truth_y", "truth_w", "truth_h"]] = run.source.annotation.truth[pass_.rows]
        scored = pd.DataFrame(pass_scores(run, pass_)[0]._asdict()).set_index("rows")
        tables.append(table.join(scored.loc[scored.labelled, ["overlap", "centre_error"]]))
        tables[-1]["pass"] = number
    return pd.concat(tables, ignore_index=True)


def load_masks(folder: str | os.PathLike[str], tracker: str, sequence: str, **which: Any) -> Iterator[Mask]:
    """Yield a stored run's mask for each row of `load_boxes`, which takes the same arguments.

    Each is a boolean array of the annotated frames' height and width. A run without masks raises InputError.

    >>> from parttrack_cli import evaluate
    >>> _ = Path("bright.py").write_text('''class Bright:
    ...     def init(self, frame, box): pass
    ...     def update(self, frame): return {"segmentation": frame[..., 0] > 128}''')
    >>> _ = evaluate("bright.py:Bright", sequences="demo", out="outlined", report=False)
    >>> next(load_masks("outlined", "Bright", "demo")).shape
    (240, 320)
    """
    run = _find_run(folder, tracker, sequence, which)
    masks = [mask for pass_ in run.passes for mask in pass_.masks or ()]
    size = run.source.annotation.frame_size
    if not (masks and size):
        raise InputError(f"the run of {tracker} on {sequence} has no {'frame size' if masks else 'masks'}")
    return (decode_mask(mask, size[::-1]) for mask in masks)


def _find_run(folder: str | os.PathLike[str], tracker: str, sequence: str, which: dict[str, Any]) -> Run:
    if strays := which.keys() - set(SELECTORS):
        raise TypeError(f"unexpected argument {min(strays)!r}; a run is chosen by {', '.join(SELECTORS)}")
    results = Results.of(folder)
    listed = _listed_runs(results.catalog, results.names.need(tracker))
    is_id = sequence in set(listed.id)
    runs = listed[listed.id == sequence if is_id else listed.name == Path(sequence).name]
    if runs.empty:
        raise InputError(f"{tracker} has no run on {sequence!r}; it has {some(sorted(set(listed.name)))}")
    which["protocol"] = which.get("protocol") or ("ope" if runs.protocol.nunique() > 1 else None)
    for column in (column for column in SELECTORS if which.get(column) is not None):
        if which[column] not in set(runs[column]):
            offered = some(sorted(set(map(str, runs[column]))))
            raise InputError(f"for {tracker} on {sequence}, pass {column}= with one of {offered}")
        runs = runs[runs[column] == which[column]]
    if runs.drop_duplicates("id").file.nunique() > 1:
        raise InputError(f"{sequence!r} is several sequences; pass one of {some(sorted(set(runs.id)))}")
    return results.store.load(results.store.runs_folder / runs.file.iloc[0])


def _listed_runs(catalog: Catalog, version: Version) -> pd.DataFrame:
    """List a version's runs without reading them, the latest experiment and its first repeat first."""
    found = []
    for experiment in sorted(catalog.experiments, key=lambda experiment: -experiment.used):
        rows = experiment.trackers.get(version.id, Rows([]))
        for sequence_id, files in rows.files.items():
            record = experiment.sequences[sequence_id]
            for repeat in filter(files.get, dict.fromkeys([*rows.repeats, *files])):
                selectors = (experiment.protocol, repeat.split()[0], record.truth_id, record.first_mask)
                found.append((sequence_id, record.name, files[repeat], *selectors))
    return pd.DataFrame(found, columns=["id", "name", "file", *SELECTORS])
