"""All that is known of formats 1 and 2. Their files stay as they are, and experiments come to list them.

Those formats had no versions or experiments. A request in suites/ named a table's sequences and repeats,
and any run that fitted belonged to the table.
"""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from parttrack_cli import files
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.evaluation.store import encoding
from parttrack_cli.evaluation.store.experiment import Experiment, Rows
from parttrack_cli.evaluation.store.records import UNRECORDED, Run, SequenceRecord, Version, repeat_name

if TYPE_CHECKING:
    from parttrack_cli.evaluation.store.catalog import Catalog
    from parttrack_cli.evaluation.store.folder import Store

CONVERTED = ".converted"  # In runs/, it lists the old runs that experiments list by now.
_REQUEST_FILE = re.compile(r"[^.].*-(ope|tre|sre|reset|anchors|longterm)(~\w{16})?\.json")


class _OldRun(NamedTuple):
    file: str
    version: str
    run: Run  # Cut to its first box, to save memory.


def upgraded(members: Any) -> Any:
    """Decode the arrays of format 1, which are the plain bytes of their values."""
    if isinstance(members, list):
        return [upgraded(member) for member in members]
    if not isinstance(members, dict) or members.get("format", 1) != 1:
        return members
    if members.keys() == {"dtype", "shape", "base64"}:
        return np.frombuffer(base64.b64decode(members["base64"]), members["dtype"]).reshape(members["shape"])
    return {name: upgraded(member) for name, member in members.items()}


def convert(catalog: "Catalog") -> list[str]:
    """Enter the old runs that no experiment lists yet into the catalog, and return their files."""
    store, record = catalog.store, catalog.store.runs_folder / CONVERTED
    done = set(json.loads(record.read_bytes())) if record.exists() else set()
    paths = [path for path in store.run_files() if "@" not in path.name and store.listed(path) not in done]
    if not paths:
        return []
    runs = _with_versions(catalog, paths)
    by_key = defaultdict(list)
    for old in runs:
        by_key[old.run.protocol, old.run.source.key].append(old)
    requests = sorted(_requests(catalog), key=lambda request: request.get("created", 0))
    found = [experiment for request in requests for experiment in _requested(request, by_key, requests)]
    listed = {file for one in found for rows in one.trackers.values() for file in rows.listed}
    for order, experiment in enumerate(
        [*_unrequested([old for old in runs if old.file not in listed]), *found]
    ):
        experiment.used = order + 1
        catalog.add(experiment)
    return [old.file for old in runs]


def note_converted(store: "Store", converted: list[str]) -> None:
    """Remember what `convert` returned, once its experiments are stored."""
    if converted:
        record = store.runs_folder / CONVERTED
        files.write(
            record, json.dumps(converted + (json.loads(record.read_bytes()) if record.exists() else []))
        )


def _with_versions(catalog: "Catalog", paths: list[Path]) -> list[_OldRun]:
    """Read the runs, the oldest first. Those of equal code and settings, which read the same, are a version."""
    store, read = catalog.store, []
    for path in paths:
        try:
            run = store.load(path)
            with encoding.reading(path) as members:
                shared = members.get("dependencies")
            read.append(
                (
                    replace(run, passes=[replace(run.passes[0], boxes=run.passes[0].boxes[:1].copy())]),
                    path,
                    shared,
                )
            )
        except encoding.Damaged as error:
            catalog.damaged.append(str(error))
    found = []
    hashes: dict[str, dict[str, str]] = defaultdict(dict)  # What the runs of each version have read.
    for run, path, shared in sorted(read, key=lambda entry: entry[0].created):
        setup, needs = run.setup, _dependencies(store, shared)
        identity = files.digest(
            json.dumps([setup.label, setup.code_version, setup.settings], sort_keys=True).encode()
        )
        while any(hashes[identity].get(name, state) != state for name, state in needs.items()):
            identity = files.digest(identity.encode())
        hashes[identity] |= needs
        if identity not in catalog.versions:
            name = re.sub(r"^(trax:.*) in .*| from .*", r"\1", setup.tracker)
            place = name if name.startswith("trax:") else re.sub(r"^.* from |:[\w.]+$", "", setup.tracker)
            setup = replace(setup, tracker=name, version=identity)
            dependencies = {UNRECORDED: "it was stored by an earlier release"}
            catalog.enrol(
                Version(
                    setup,
                    dependencies,
                    [store.place(place) if Path(place).is_absolute() else place],
                    created=run.created,
                )
            )
        catalog.versions[identity].finished = max(catalog.versions[identity].finished, run.created)
        found.append(_OldRun(store.listed(path), identity, run))
    return found


def _dependencies(store: "Store", name: str | None) -> dict[str, str]:
    if not name:
        return {}
    with encoding.reading(store.runs_folder / ".shared" / files.safe_name(name)) as members:
        return dict(members["content"])


def _requests(catalog: "Catalog") -> Iterator[dict[str, Any]]:
    for path in sorted(catalog.store.folder.glob("suites/*.json")):
        if _REQUEST_FILE.fullmatch(path.name) and encoding.CHECKSUM in path.read_bytes():
            try:
                with encoding.reading(path) as request:
                    yield request
            except encoding.Damaged as error:
                catalog.damaged.append(str(error))


def _requested(
    request: dict[str, Any], by_key: dict[tuple[str, str], list[_OldRun]], requests: list[dict[str, Any]]
) -> Iterator[Experiment]:
    """Yield the request's table on the truth that it named, and then on that truth's latest correction."""
    asked, latest = {}, {}
    for key, wanted in request["sequences"].items():
        wanted = wanted if isinstance(wanted, dict) else {"fingerprint": wanted}
        runs = [old.run for old in by_key[request["protocol"], key]]
        # Where format 1 leaves the truth open, the runs of the trackers that it names decide.
        runs.sort(key=lambda run: bool(not wanted.get("truth_id") and run.setup.label in request["trackers"]))
        if fitting := [run.source for run in runs if _fits(run.source, wanted)]:
            asked[key] = max(reversed(fitting), key=lambda source: bool(source.fingerprint))
            latest[key] = [run.source for run in runs if _place(run.source) == _place(asked[key])][-1]
        elif any(wanted.values()) and request["name"] != PAPER:  # No run ended, so no tracker has a mean.
            nothing = Annotation(
                *key.rpartition("/")[::2], np.full((1, 4), np.nan), 0, wanted.get("rules", "plain")
            )
            asked[key] = latest[key] = SequenceRecord(key, nothing)
    for sequences in (asked, latest):
        experiment = Experiment(
            name=request["name"],
            protocol=request["protocol"],
            sequences=sequences,
            missing=request["missing"],
        )
        for key, source in sequences.items():
            for old in by_key[request["protocol"], key]:
                if old.run.source.is_like(source):
                    _enter(experiment, old, [*requests, request])
        if experiment.trackers:
            yield experiment


def _fits(source: SequenceRecord, wanted: dict[str, Any]) -> bool:
    pairs = ((source.truth_id, wanted.get("truth_id")), (source.fingerprint, wanted.get("fingerprint")))
    return all(ours == theirs for ours, theirs in pairs if ours and theirs)


def _place(source: SequenceRecord) -> tuple[str, str]:
    """Equal where a later truth corrects an earlier one, and is no second copy of a benchmark."""
    is_copy = source.annotation.set == source.annotation.data_set and not source.alias
    return (source.place or source.address or "") if is_copy else "", source.annotation.rules


def _enter(experiment: Experiment, old: _OldRun, requests: list[dict[str, Any]]) -> None:
    """List a run. Its tracker's repeats are those of the last request for it, or else all that it has."""
    run = old.run
    asking = [
        one for one in requests if one["protocol"] == run.protocol and run.source.key in one["sequences"]
    ]
    choices = [
        request["trackers"][run.setup.label] for request in asking if run.setup.label in request["trackers"]
    ]
    variants = choices[-1]["variants"] if choices else []
    rows = experiment.trackers.setdefault(
        old.version, Rows([], side=not choices and run.setup.label.startswith("parttrack-"))
    )
    rows.files.setdefault(run.source.key, {})[repeat_name(run.variant, 0)] = old.file
    rows.repeats = list(
        dict.fromkeys([*rows.repeats, *(repeat_name(name, 0) for name in variants or [run.variant])])
    )


def _unrequested(runs: list[_OldRun]) -> Iterator[Experiment]:
    """Yield a table for the sequences of one set on which the same trackers ran with the same repeats."""
    by_sequence = defaultdict(list)
    for old in runs:
        by_sequence[
            old.run.protocol, old.run.source.key, old.run.source.truth_id, old.run.source.fingerprint
        ].append(old)
    tables: dict[Any, Experiment] = {}
    for (protocol, key, *_), own in by_sequence.items():
        name, source = key.rpartition("/")[0], own[-1].run.source
        kind: Any = (
            name,
            protocol,
            source.annotation.rules,
            frozenset((old.version, old.run.variant) for old in own),
        )
        while kind in tables and key in tables[kind].sequences:  # This is a second truth of the sequence.
            kind = (kind,)
        table = tables.setdefault(kind, Experiment(name=name, protocol=protocol, sequences={}))
        table.sequences[key] = source
        for old in own:
            _enter(table, old, [])
    yield from tables.values()
