"""Sorts all the runs of an output folder into sections, reading only the runs of those that are wanted."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, cast

import msgspec

from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.evaluation.sections.cells import ScoredRun
from parttrack_cli.evaluation.sections.history import History
from parttrack_cli.evaluation.sections.matching import is_withdrawn
from parttrack_cli.evaluation.sections.section import Section, section
from parttrack_cli.evaluation.storage.records import Protocol, Request, SequenceVersion
from parttrack_cli.evaluation.store import Slot, Store, load_all
from parttrack_cli.files import digest


@dataclass(frozen=True, eq=False)
class Outline:
    """The files behind a request's section, or behind those of one set's runs that no request covers."""

    name: str  # no other outline of the folder has it
    request: Request  # without sequences, for runs that no request covers
    paths: list[Path]
    owned: set[Path]  # those of the paths that no newer request covers
    asked: list[float]  # when each request on one of its sequences was stored
    history: History
    read: Callable[[Path], ScoredRun]
    is_numbered: bool = False  # a newer request has taken its name

    @property
    def size(self) -> int:
        """How many runs `load` reads."""
        return len(self.paths)

    @cached_property
    def stamp(self) -> str:
        """Changes whenever its sections may have changed."""
        states = []
        for path in self.paths:
            with suppress(FileNotFoundError):
                status = path.stat()
                states.append((path.parts[-4:], status.st_size, status.st_mtime_ns, path in self.owned))
        return digest(ascii((self.request, self.asked, states)).encode())

    def answers(self, request: Request) -> bool:
        """Whether this is where the report shows a request that has just been stored."""
        return (self.request.name, self.request.protocol) == (request.name, request.protocol)

    def load(self) -> tuple[list[Section], list[str]]:
        """Its sections, and a line about each damaged run that it owns."""
        own, damaged = load_all((path for path in self.paths if path in self.owned), self.read)
        others, _ = load_all((path for path in self.paths if path not in self.owned), self.read)
        latest = _Latest(self.history, own + others)
        request = latest.applied_to(self.request)
        current = [run for run in own if latest.has(run) and not is_withdrawn(run, self.history)]
        if not request.sequences:
            found = _unrequested(request, own, latest, self.history)
        else:
            main = section(request, own + others, self.history)
            found = [main] if main.cells or main.outdated or main.unfinished or current else []
            if self.is_numbered and not main.complete and not own:
                return [], damaged
            placed = {run for cell in main.cells.values() for run in cell.scored}
            rest = [run for run in current if run not in placed and not latest.is_asked_for(run, main)]
            other = msgspec.structs.replace(request, name=f"{request.name} (other truth)")
            found += _unrequested(other, rest, latest, self.history)
        return [replace(one, owned=current) if one is found[0] else one for one in found], damaged


def outlines(store: Store) -> tuple[list[Outline], list[str]]:
    """The folder's outlines, the paper's first, and a line about each damaged request. No run is opened."""
    requests, damaged = store.requests()
    index, read = store.index(), cache(lambda path: ScoredRun.of(store.load(path), partial(store.load, path)))
    history, free, found = History(requests), dict(index), []
    stored_names = {(request.name, request.protocol) for request in requests}
    times = defaultdict(list)
    for request in requests:
        for key in request.sequences:
            times[Slot.of(key, request.protocol)].append(request.created)

    def add(request: Request, slots: list[Slot], is_numbered: bool = False) -> None:
        paths = sorted((path for slot in slots for path in index.get(slot, ())), key=str)
        owned = {path for slot in slots for path in free.pop(slot, ())}
        name = f"{request.name}-{request.protocol}"
        asked = sorted({created for slot in slots for created in times[slot]})
        found.append(Outline(name, request, paths, owned, asked, history, read, is_numbered))

    for request in history.shown():
        slots = [Slot.of(key, request.protocol) for key in request.sequences]
        add(request, slots, (request.name, request.protocol) not in stored_names)
    groups = defaultdict(list)
    for slot in free:
        groups[slot.set, slot.protocol].append(slot)
    for (name, protocol), slots in sorted(groups.items()):
        while any(one.name == f"{name}-{protocol}" for one in found):
            name += "+"
        add(Request(name=name, protocol=cast(Protocol, protocol), sequences={}), slots)
    return sorted(found, key=lambda one: (one.name != f"{PAPER}-ope", one.name)), damaged


def stored_sections(store: Store) -> tuple[list[Section], list[str]]:
    """Every section of the folder, the paper's first, and a line about each damaged file."""
    found, damaged_requests = outlines(store)
    loaded = [outline.load() for outline in found]
    sections = [one for some, _ in loaded for one in some]
    return sections, [line for _, lines in loaded for line in lines] + damaged_requests


class _Latest:
    """The latest known state of each sequence, which makes the runs on its earlier states outdated."""

    def __init__(self, history: History, runs: list[ScoredRun]) -> None:
        self._history = history
        seen = [(run.created, run.source.key, run.source.version) for run in runs]
        for protocol, key in {(run.protocol, run.source.key) for run in runs}:
            asked = ((request.created, request.sequences[key]) for request in history.covering(protocol, key))
            seen += [(created, key, version) for created, version in asked if version and version.truth_id]
        by_age = sorted(seen, key=lambda entry: entry[0])
        self._versions = {(key, version.place, version.rules): version for _, key, version in by_age}

    def of(self, key: str, version: SequenceVersion) -> SequenceVersion:
        return self._versions.get((key, version.place, version.rules), version)

    def has(self, run: ScoredRun) -> bool:
        return self.of(run.source.key, run.source.version).agrees_with(run.source.version)

    def applied_to(self, request: Request) -> Request:
        sequences = {key: version and self.of(key, version) for key, version in request.sequences.items()}
        return msgspec.structs.replace(request, sequences=sequences)

    def is_asked_for(self, run: ScoredRun, main: Section) -> bool:
        """Whether the run's truth is that of this section, or of any other request."""
        key, version = run.source.key, run.source.version
        versions = [request.sequences[key] for request in self._history.covering(run.protocol, key)]
        known = [self.of(key, one) for one in versions if one and one.truth_id]
        known += [cell.scored[0].source.version for cell in main.cells_on(key).values()]
        return not known or any(map(version.agrees_with, known))


def _unrequested(
    template: Request, runs: Iterable[ScoredRun], latest: _Latest, history: History
) -> list[Section]:
    """Sequences go together if the same trackers ran on them with the same repeats; the paper's always do."""
    by_state = defaultdict(list)
    for run in runs:
        by_state[run.source.key, latest.of(run.source.key, run.source.version).truth_id].append(run)
    groups: dict[Any, dict[str, list[ScoredRun]]] = defaultdict(dict)
    for (key, _), own in sorted(by_state.items()):
        made = () if template.name == PAPER else tuple(sorted({(r.setup.label, r.variant) for r in own}))
        kind = (made, own[0].source.annotation.rules, 0)
        while key in groups[kind]:  # a second truth for the same sequence
            kind = (*kind[:2], kind[2] + 1)
        groups[kind][key] = own
    found = []
    for number, (_, members) in enumerate(sorted(groups.items()), 1):
        newest = {key: max(own, key=lambda run: run.created) for key, own in members.items()}
        request = Request(
            name=template.name if number == 1 else f"{template.name} ({number})",
            protocol=template.protocol,
            sequences={key: latest.of(key, run.source.version) for key, run in newest.items()},
        )
        found.append(section(request, [run for own in members.values() for run in own], history))
    return found
