"""Decides which runs answer a request: one state of each sequence, one version of each tracker."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.evaluation.sections.cells import Cell, CellKey, ScoredRun, repeat_order
from parttrack_cli.evaluation.sections.history import History
from parttrack_cli.evaluation.storage.records import Request, Run, SequenceVersion, TrackerChoice


def match(
    request: Request, runs: Iterable[ScoredRun], history: History
) -> tuple[dict[CellKey, Cell], set[CellKey], set[CellKey]]:
    """The request's cells, the keys where a run is outdated, and those that lack some repeats."""
    newest_first = sorted(
        (run for run in runs if run.source.key in request.sequences), key=lambda r: -r.created
    )
    fitting, outdated = _on_one_truth(request, newest_first)
    cells: dict[CellKey, Cell] = {}
    unfinished: set[CellKey] = set()
    for label, own in fitting.items():
        choice = request.trackers.get(label)
        asked = [run for run in own if not (choice and choice.variants) or run.variant in choice.variants]
        current = _of_one_version([run for run in asked if not is_withdrawn(run, history)], choice)
        outdated |= {(label, run.source.key) for run in set(asked).difference(current)}
        whole = _with_all_repeats(current, choice, history)
        cells |= {(label, key): cell for key, cell in whole.items()}
        unfinished |= {(label, run.source.key) for run in current if run.source.key not in whole}
    return cells, outdated, unfinished


def rules_name(request: Request, newest_first: list[ScoredRun]) -> str:
    """A request of format 1 does not name its rules, so its trackers' newest run decides."""
    asked = [run for run in newest_first if run.setup.label in request.trackers] or newest_first
    named = (version.rules for version in request.sequences.values() if version and version.rules)
    return next(named, asked[0].source.annotation.rules if asked else PAPER)


def is_withdrawn(run: Run | ScoredRun, history: History) -> bool:
    """Whether a later request found the run outdated, and then failed to make it again."""
    choice = _last_choice(run, history)
    return bool(choice and choice.created > run.created and not _fits(run, choice))


def _on_one_truth(
    request: Request, newest_first: list[ScoredRun]
) -> tuple[dict[str, list[ScoredRun]], set[CellKey]]:
    """By label, the runs on the sequences as requested; and the keys of those on an earlier state."""
    rules, versions = rules_name(request, newest_first), dict(request.sequences)
    fitting, outdated = defaultdict(list), set()
    for run in newest_first:
        label, key, version = run.setup.label, run.source.key, run.source.version
        wanted = versions[key] or SequenceVersion()
        if wanted.agrees_with(version) and version.rules == rules:
            # What the request leaves open, the newest run decides.
            fingerprint, place = version.fingerprint or wanted.fingerprint, wanted.place or version.place
            versions[key] = replace(version, fingerprint=fingerprint, place=place)
            fitting[label].append(run)
        elif label in request.trackers or wanted.same_place(version):
            outdated.add((label, key))
    return fitting, outdated


def _of_one_version(newest_first: list[ScoredRun], choice: TrackerChoice | None) -> list[ScoredRun]:
    """Of one tracker's runs, those of the version asked for, or else of the newest."""
    kept = []
    known: dict[str, str] = {}
    agreed: set[int] = set()  # most runs share one dict of dependencies, which can be long
    for run in newest_first:
        choice = choice or TrackerChoice(run.setup.version, [])
        needs = run.dependencies or {}
        if not _fits(run, choice):
            continue
        if id(run.dependencies) in agreed or all(known.get(name, one) == one for name, one in needs.items()):
            known |= {} if id(run.dependencies) in agreed else needs
            agreed.add(id(run.dependencies))
            kept.append(run)
    return kept


def _with_all_repeats(
    runs: list[ScoredRun], choice: TrackerChoice | None, history: History
) -> dict[str, Cell]:
    """One tracker's cells, by key. If sequences were asked for different repeats, all get those in common."""
    by_key = defaultdict(list)
    for run in sorted(runs, key=repeat_order):
        by_key[run.source.key].append(run)
    repeats = {}
    for key, found in by_key.items():
        asked = choice if choice and choice.variants else _last_choice(found[0], history)
        stored = {run.variant for run in found}
        needed = set(asked.variants) if asked and asked.variants else stored
        if needed <= stored:
            repeats[key] = needed
    shared = set.intersection(*repeats.values()) if repeats else set()
    return {
        key: Cell([run for run in by_key[key] if run.variant in (shared or needed)])
        for key, needed in repeats.items()
    }


def _last_choice(run: Run | ScoredRun, history: History) -> TrackerChoice | None:
    return history.last_choice(run.protocol, run.source.key, run.setup.label, run.source.version)


def _fits(run: Run | ScoredRun, choice: TrackerChoice) -> bool:
    return run.setup.version == choice.version and run.created not in choice.outdated
