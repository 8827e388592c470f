"""Makes a command's requests, and tells from the stored ones which to show and which runs are outdated."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count

from msgspec.structs import replace

from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.evaluation.paper import published
from parttrack_cli.evaluation.storage.records import (
    Protocol,
    Request,
    SequenceRecord,
    SequenceVersion,
    TrackerChoice,
)


def requests_of(
    sources: list[SequenceRecord],
    name: str,
    protocol: Protocol,
    missing: dict[str, str],
    trackers: dict[str, TrackerChoice],
) -> list[Request]:
    """The request for these sequences; several if their rules differ, or they are from several benchmarks."""
    data_sets = defaultdict(set)  # by rules
    for source in sources:
        if not source.alias:
            data_sets[source.annotation.rules].add(source.annotation.data_set)
    name = f"{name}-folder" if name == PAPER and not sources[0].alias else name

    def group_of(source: SequenceRecord) -> str:
        annotation = source.annotation
        if source.alias:
            return PAPER if annotation.rules == PAPER else f"{PAPER}-{annotation.rules}"
        if len(data_sets[annotation.rules]) > 1 and annotation.rules not in (PAPER, "plain"):
            return f"{name}-{annotation.data_set or annotation.rules}"
        return f"{name}-{annotation.rules}" if len(data_sets) > 1 else name

    groups: dict[str, dict[str, SequenceVersion | None]] = defaultdict(dict)
    for source in sources:
        groups[group_of(source)][source.key] = source.version
    return [
        Request(name=group, protocol=protocol, sequences=versions, missing=missing, trackers=trackers)
        for group, versions in groups.items()
    ]


class History:
    """The requests of one output folder."""

    def __init__(self, requests: Iterable[Request]) -> None:
        self.requests = sorted(requests, key=lambda request: request.created)
        self._covering: dict[tuple[str, str], list[Request]] = defaultdict(list)
        for request in self.requests:
            for key, version in request.sequences.items():
                if version or request.name != PAPER:
                    self._covering[request.protocol, key].append(request)

    def covering(self, protocol: str, key: str) -> list[Request]:
        """The requests that asked for a sequence, the oldest first."""
        return self._covering.get((protocol, key), [])

    def last_choice(
        self, protocol: str, key: str, label: str, version: SequenceVersion
    ) -> TrackerChoice | None:
        """What was last asked of a tracker on this state of a sequence."""
        choices = [
            request.trackers[label]
            for request in self.covering(protocol, key)
            if label in request.trackers and version.agrees_with(request.sequences[key] or version)
        ]
        return max(reversed(choices), key=lambda choice: choice.created, default=None)

    def shown(self) -> list[Request]:
        """One request for each section, the newest first, and no two with one name.

        The newest request of a name keeps it. An older one is numbered, unless a newer one covers it.
        """
        taken = {(request.name, request.protocol) for request in self.requests}
        kept: list[Request] = []
        for request in reversed(self.requests):
            kept = _with(kept, request)
        newest = {(one.name, one.protocol): one for one in reversed(kept)}
        named = []
        for request in reversed(kept):  # numbered from the oldest, so that a section keeps its number
            if newest[request.name, request.protocol] is not request:
                names = (f"{request.name}-{number}" for number in count(1))
                request = replace(request, name=next(n for n in names if (n, request.protocol) not in taken))
                taken.add((request.name, request.protocol))
            named.append(_with_all_rows(request) if request.name == PAPER else request)
        return named[::-1]


def _with(newer: list[Request], request: Request) -> list[Request]:
    """Add an older request to those that are shown, as part of one of them if it fits there."""
    namesakes = [one for one in newer if (one.name, one.protocol) == (request.name, request.protocol)]
    for one in namesakes:
        if request.name == PAPER or (_covers(one, request) and _covers(request, one)):
            return [_merged(request, one) if other is one else other for other in newer]
    if namesakes and any(_covers(one, request) and _has_trackers(one, request) for one in newer):
        return newer
    if namesakes and len(request.sequences) == 1:
        (key,) = request.sequences
        if not any(key in one.sequences and one.protocol == request.protocol for one in newer):
            return newer  # a loop over `eval --seq` should not leave a section for each sequence
    return [*newer, request]


def _covers(wider: Request, other: Request) -> bool:
    def same(ours: SequenceVersion | None, theirs: SequenceVersion | None) -> bool:
        unknown = not (ours and theirs and ours.truth_id and theirs.truth_id)
        return unknown or bool(
            ours and theirs and (ours.truth_id == theirs.truth_id or ours.same_place(theirs))
        )

    return wider.protocol == other.protocol and all(
        key in wider.sequences and same(wider.sequences[key], version)
        for key, version in other.sequences.items()
    )


def _has_trackers(wider: Request, other: Request) -> bool:
    return other.trackers.keys() <= wider.trackers.keys()


def _merged(older: Request, newer: Request) -> Request:
    """The paper's tables have fixed rows, which each request adds to. Others have the same rows anyway."""
    sequences = dict(newer.sequences)
    for key, version in older.sequences.items():
        if key.rpartition("/")[2] not in newer.missing:
            sequences[key] = sequences.get(key) or version
    found = {key.rpartition("/")[2] for key, version in sequences.items() if version}
    earlier = older.missing if newer.name == PAPER else {}
    missing = {name: why for name, why in earlier.items() if name not in found} | newer.missing
    trackers = older.trackers | newer.trackers
    trackers |= {label: one for label, one in older.trackers.items() if one.created > trackers[label].created}
    return replace(newer, sequences=sequences, missing=missing, trackers=trackers)


def _with_all_rows(request: Request) -> Request:
    """Runs on the paper's other sequences join its tables. Each sequence has the repeats last asked of it."""
    rows = dict.fromkeys(f"{PAPER}/{name}" for name in published.sequences() if name not in request.missing)
    trackers = {label: replace(choice, variants=[]) for label, choice in request.trackers.items()}
    return replace(request, sequences=rows | request.sequences, trackers=trackers)
