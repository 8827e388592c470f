"""`evaluate`: run trackers on a suite, store the runs, and write the report."""

import math
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from parttrack_cli import files
from parttrack_cli.data_root import DataRoot
from parttrack_cli.datasets.catalog import Suite, select
from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.errors import InputError, RunsFailed
from parttrack_cli.evaluation.metrics.rules import RULES
from parttrack_cli.evaluation.results import Results, table_of
from parttrack_cli.evaluation.running import executors
from parttrack_cli.evaluation.running.plan import RunOptions, TrackerLike, TrackerSpec, tracker_specs
from parttrack_cli.evaluation.running.runner import Runner
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.store import Catalog, Experiment, Names, Store, experiments_of
from parttrack_cli.paper import published
from parttrack_cli.trackers.settings import as_builtins

OURS = ("parttrack", "plus")  # They run where no tracker is named, except on the paper's sequences.
MAX_GRID = 1000  # A sweep may have this many points.


class Options(RunOptions):
    """The options of `eval` that `evaluate` takes as keywords. docs/evaluation.md explains them."""

    all: bool = False
    settings: dict[str, Any] = msgspec.field(default_factory=dict)
    sweep: dict[str, list[Any]] = msgspec.field(default_factory=dict)
    rules: str | None = None
    name: str | None = None
    report: bool = True
    offline: bool = False


def evaluate(
    trackers: TrackerLike | Iterable[TrackerLike] = (),
    suite: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] = "parttrack-out",
    *,
    sequences: str | Iterable[str | os.PathLike[str]] = (),
    data: str | os.PathLike[str] | None = None,
    show: Callable[[list[Section]], None] = lambda sections: None,
    **options: Any,
) -> pd.DataFrame:
    """Run trackers on a suite as `parttrack eval` does, and return the rows of `load_results` for those runs.

    Args:
        trackers: One or several. Each is a name as for `--tracker`, or a class, which may be a notebook's.
        suite: A suite's name, or a folder.
        out: The folder of stored runs and reports. Its runs are reused where they still hold.
        sequences: Only these members of the suite, or without a suite, sequences as for `--seq`.
        data: The data root.
        show: Is given the scores before the report is written. The command prints them with it.
        options: Other options of `eval`, such as `repeats=5`, `name="baseline"`, `settings={"rate": 0.1}`,
            `sweep={"rate": [0, 0.1]}`, `gpus=[0, 1]`, `first_mask=False` or `report=False`.

    Raises:
        InputError: The arguments are wrong, and nothing was tracked.
        RunError: A run failed. The others are stored, and standard error has each failure.

    >>> runs = evaluate(["plus", "frag"], sequences="demo", out="compared", report=False)
    >>> (runs.groupby("tracker").auc.mean() > 0.5).to_dict()
    {'frag': True, 'plus': True}
    """
    try:
        chosen = msgspec.convert(as_builtins(options), Options)
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(f"bad option for evaluate: {str(error).replace('$.', '')}") from None
    asked, members = _listed(trackers), list(map(os.fspath, _listed(sequences)))
    _refuse_contradictions(chosen, asked, suite, members)
    store, root = Store(Path(out).expanduser()), DataRoot(data, chosen.offline)
    with files.guard(), root.exported():
        selected = select(os.fspath(suite) if suite else None, members, root)
        specs = _specs(asked, selected, chosen, Names(Catalog(store)))
        with store.locked():
            runner, tables = _run(specs, selected, chosen, store, root)
            results = Results(runner.catalog)
            sections = list(map(results.section, tables))
            show(sections)
            if chosen.report and any(table.number for table in tables):
                _report(results, root, chosen)
    for what, failure in runner.failures.items():
        raise RunsFailed(f"{what}: {failure}") from runner.misuse
    return table_of(sections)


def _listed(items: Any) -> list[Any]:
    return [items] if isinstance(items, str | os.PathLike) or not isinstance(items, Iterable) else list(items)


def _refuse_contradictions(
    options: Options, trackers: list[TrackerLike], suite: object, members: list[str]
) -> None:
    points = math.prod(map(len, options.sweep.values()))
    has_name, rules = options.name is not None, options.rules
    faults = {
        "say what to run: --all, --suite NAME or --seq NAME": not (options.all or suite or members),
        "--all means the paper's sequences; leave it out to use --suite": options.all and suite,
        "say which --tracker to sweep": options.sweep and not trackers,
        f"a sweep needs 1 to {MAX_GRID} points, and this has {points}": not 0 < points <= MAX_GRID,
        "--gpus is not for Dask; set each worker's CUDA_VISIBLE_DEVICES": options.gpus and options.scheduler,
        "--force tracks every run again, so it does not go with --reuse": options.force and options.reuse,
        "--name needs exactly one --tracker, and no sweep": has_name and len(trackers) * points != 1,
        f"no rules are called {rules!r}; choose from {', '.join(RULES)}": rules not in (None, *RULES),
    }
    for message, is_at_fault in faults.items():
        if is_at_fault:
            raise InputError(message)


def _specs(trackers: list[TrackerLike], suite: Suite, options: Options, names: Names) -> list[TrackerSpec]:
    default = published.columns() if options.all or suite.name == PAPER else OURS
    specs = tracker_specs(trackers or default, options.settings, options.sweep, names)
    if options.name is not None:
        names.check_new(options.name)
    if options.all and not trackers and options.protocol == "ope":
        specs += published.side_experiments(suite.sequences)
    return specs


def _run(
    specs: list[TrackerSpec], suite: Suite, options: Options, store: Store, root: DataRoot
) -> tuple[Runner, list[Experiment]]:
    """Make and store the runs. Return the runner, and experiments that list these runs alone."""
    sequences = suite.sequences
    if rules := options.rules:
        sequences = [replace(clip, annotation=replace(clip.annotation, rules=rules)) for clip in sequences]
    runner = Runner(store, root, sequences, options, published.take_snapshot)
    tables = experiments_of(runner.records, suite.name, options.protocol, suite.missing)
    execute = executors.on_dask if options.scheduler else executors.on_workers
    runner.run(specs, execute, tables, options.name or "")
    if runner.misuse and not any(table.trackers for table in tables):
        raise runner.misuse
    failed = [f"Failed: {what}: {error}" for what, error in runner.failures.items()]
    counts = f"{runner.tracked} tracked, {runner.reused} reused, {len(failed)} failed"
    print(*runner.notes, *failed, counts, sep="\n", file=sys.stderr)
    return runner, tables


def _report(results: Results, root: DataRoot, options: Options) -> None:
    from parttrack_cli.paper.chapter import write_report  # It loads matplotlib.

    videos = [PAPER] if options.all else []
    try:
        write_report(results, root, videos=videos, jobs=options.jobs or executors.cores())
    except InputError as error:
        raise InputError(f"{error} (to `parttrack report`, as the runs are stored)") from None
    print(*results.damaged, f"Report: {results.store.folder / 'report.html'}", sep="\n", file=sys.stderr)
