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
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from parttrack_cli import files
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.evaluation.store import encoding, records
from parttrack_cli.evaluation.store.records import Experiment, Protocol, Rows, SequenceRecord, listed_name

if TYPE_CHECKING:
    from parttrack_cli.evaluation.store.catalog import Catalog

CONVERTED = ".converted"  # In runs/, it lists the old runs that experiments have taken in.
_REQUEST = re.compile(r"[^.].*-(ope|tre|sre|reset|anchors|longterm)(~\w{16})?\.json")


class _Run(msgspec.Struct):
    created: float
    setup: records.Setup
    source: SequenceRecord
    protocol: Protocol
    variant: str
    dependencies: str | None = None  # Names a shared file.
    path: Any = None  # This and the next are not stored.
    version: str = ""


class _Request(msgspec.Struct):
    name: str
    protocol: Protocol
    sequences: dict[str, Any]  # The hashes of each; in format 1, its fingerprint alone.
    missing: dict[str, str]
    trackers: dict[str, dict[str, Any]]  # By name, with the names of its repeats under "variants".
    created: float = 0


def unpack_any_format(kind: type, members: Any) -> Any:
    """Decode a stored array. In format 1 it is the plain bytes of its numbers."""
    if "base64" not in members:
        return encoding.unpack(members)
    return np.frombuffer(base64.b64decode(members["base64"]), members["dtype"]).reshape(members["shape"])


def convert(catalog: "Catalog") -> list[str]:
    """Enter the old runs that are new to the catalog. Return what the file CONVERTED must then list."""
    store, runs = catalog.store, []
    converted = store.runs_folder / CONVERTED
    done = set(json.loads(converted.read_bytes())) if converted.exists() else set()
    for path in store.run_files():
        if "@" not in path.name and listed_name(path) not in done:
            found, damaged = store.read_all([path], _Run)
            runs += [msgspec.structs.replace(run, path=path) for run in found]
            catalog.damaged += damaged
    if not runs:
        return []
    runs.sort(key=lambda run: run.created)
    _enrol_versions(runs, catalog)
    # A user's own file in suites/ is told from a request by its name, and by having no checksum.
    named = [path for path in sorted(store.folder.glob("suites/*.json")) if _REQUEST.fullmatch(path.name)]
    paths = [path for path in named if encoding.CHECKSUM in path.read_bytes()]
    requests, damaged = store.read_all(paths, _Request)
    requests.sort(key=lambda request: request.created)
    catalog.damaged += damaged
    asked = [table for request in requests for table in _requested(request, runs, requests)]
    listed = {file for table in asked for rows in table.trackers.values() for file in rows.listed}
    others = _unrequested([run for run in runs if listed_name(run.path) not in listed])
    for order, table in enumerate([*others, *asked], 1):
        table.used = order
        catalog.add(table)
    return sorted(done | {listed_name(run.path) for run in runs})


def _enrol_versions(runs: list[_Run], catalog: "Catalog") -> None:
    """Make runs of equal code and settings one version, unless they disagree on a file that both read."""
    store, known = catalog.store, defaultdict[str, dict[str, str]](dict)
    for run in runs:
        setup, shared = run.setup, store.runs_folder / ".shared" / Path(run.dependencies or "none").name
        read = next(iter(store.read_all([shared], dict)[0]), {})
        described = ascii([setup.label, setup.code_version, sorted(setup.settings.items())])
        run.version = files.digest(described.encode())
        while any(known[run.version].get(name, state) != state for name, state in read.items()):
            run.version = files.digest(run.version.encode())
        known[run.version] |= read
        if run.version not in catalog.versions:
            # A tracker was "/file.py:Class", "module:Class from /file.py" or "trax:COMMAND in /folder".
            name = re.sub(r"^(trax:.*) in .*| from .*", r"\1", setup.tracker)
            file = Path(re.sub(r"^.* from |:[\w.]+$", "", setup.tracker))
            setup = msgspec.structs.replace(setup, tracker=name, version=run.version)
            places = [store.place(file) if file.is_absolute() else name]
            unrecorded = {records.UNRECORDED: "it was stored by an earlier release"}
            catalog.enrol(records.Version(setup, unrecorded, places, created=run.created))
        catalog.versions[run.version].finished = run.created


def _requested(request: _Request, runs: list[_Run], requests: list[_Request]) -> Iterator[Experiment]:
    """Yield the request's table on the truth that it named, and then on that truth's latest correction."""
    runs_on, asked, latest = defaultdict(list), {}, {}
    for run in (run for run in runs if run.protocol == request.protocol):
        runs_on[run.source.key].append(run)
    for sequence, hashes in request.sequences.items():
        wanted = hashes if isinstance(hashes, dict) else {"fingerprint": hashes}
        stored = [run.source for run in runs_on[sequence]]
        # Where the request leaves the truth open, the newest run of its own trackers decides.
        own = [run.source for run in runs_on[sequence] if run.setup.label in request.trackers]
        if fitting := [record for record in stored + own if _fits(record, wanted)]:
            asked[sequence] = fitting[-1]
            latest[sequence] = [record for record in stored if _lineage(record) == _lineage(fitting[-1])][-1]
        elif any(wanted.values()) and request.name != PAPER:  # No run ended, so no tracker has a mean.
            nothing = Annotation("", sequence, np.full((1, 4), np.nan), 0, wanted.get("rules", "plain"))
            asked[sequence] = latest[sequence] = SequenceRecord(sequence, nothing)
    for sequences in (asked, latest):
        table = Experiment(request.name, request.protocol, sequences, request.missing)
        for sequence, record in sequences.items():
            for run in (run for run in runs_on[sequence] if run.source.is_like(record)):
                _enter(table, run, [*requests, request])
        if table.trackers:
            yield table


def _fits(record: SequenceRecord, wanted: dict[str, Any]) -> bool:
    pairs = ((record.truth_id, wanted.get("truth_id")), (record.fingerprint, wanted.get("fingerprint")))
    return all(ours == theirs for ours, theirs in pairs if ours and theirs)


def _lineage(record: SequenceRecord) -> tuple[str, str]:
    """Return what a truth shares with its later correction, but not with a second copy of a benchmark."""
    is_copy = record.annotation.set == record.annotation.data_set and not record.alias
    return (record.place or record.address or "") if is_copy else "", record.annotation.rules


def _enter(table: Experiment, run: _Run, requests: list[_Request]) -> None:
    """List a run. Its tracker's repeats are those of the last request for it, or else all that it has."""
    tracker, sequence, repeats = run.setup.label, run.source.key, None
    for request in requests:
        if request.protocol == run.protocol and sequence in request.sequences and tracker in request.trackers:
            repeats = request.trackers[tracker]["variants"]
    side = repeats is None and tracker.startswith("parttrack-")  # No request named the paper's variants.
    rows = table.trackers.setdefault(run.version, Rows([], side=side))
    rows.add(sequence, run.variant, run.path)
    rows.repeats = list(dict.fromkeys(rows.repeats + (repeats or [run.variant])))


def _unrequested(runs: list[_Run]) -> list[Experiment]:
    """Make a table of the sequences of one set on which the same trackers ran with the same repeats."""
    by_sequence, tables = defaultdict(list), dict[Any, Experiment]()
    for run in runs:
        by_sequence[run.protocol, run.source.key, run.source.truth_id, run.source.fingerprint].append(run)
    for (protocol, sequence, *_), own in by_sequence.items():
        name, record = sequence.rpartition("/")[0], own[-1].source
        made = frozenset((run.version, run.variant) for run in own)
        kind: Any = (name, protocol, record.annotation.rules, made)
        while kind in tables and sequence in tables[kind].sequences:  # It is a second truth of the sequence.
            kind = (kind,)
        tables.setdefault(kind, Experiment(name, protocol, {})).sequences[sequence] = record
        for run in own:
            _enter(tables[kind], run, [])
    return list(tables.values())
