"""A member of a suite: one sequence that a name stands for, which may be absent, and is read on demand."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from parttrack_cli.data_root import MissingSequence
from parttrack_cli.datasets.layouts.target import Target
from parttrack_cli.datasets.resolve.library import Library, raise_if_incomplete
from parttrack_cli.datasets.sequence import Annotation, Sequence
from parttrack_cli.datasets.suites import Copy, download_for, paper_sources


@dataclass(frozen=True)
class Member:
    """A sequence that was found on disk. Its subclasses are those that may not be there."""

    library: Library
    name: str
    target: Target | None = None

    def locate(self) -> Target | None:
        """Find it on disk, and read nothing."""
        return self.target

    def annotation(self) -> Annotation | None:
        """Its truth alone, if that is on disk."""
        return self.library.annotation(self.target) if self.target else None

    def load(self) -> Sequence:
        """Raises MissingSequence if it is absent, and InputError if it is broken."""
        assert self.target
        return self.library.read(self.target)

    def fetch(self) -> Sequence:
        """As `load`, but downloads whatever can be downloaded."""
        return self.load()


class DemoMember(Member):
    """The generated clip."""

    def annotation(self) -> Annotation:
        return self.load().annotation

    def load(self) -> Sequence:
        from parttrack_cli.datasets.demo import demo_sequence  # only `demo` needs it

        return demo_sequence()


@dataclass(frozen=True)
class AbsentMember(Member):
    """A sequence that a list names, but that was not found in `folder`."""

    folder: Path | None = None
    set: str = ""
    advice: str = ""  # what to do about it

    def load(self) -> Sequence:
        if self.folder:
            raise_if_incomplete(self.folder, self.name)
        raise MissingSequence(f"{self.name} is missing; {self.advice}")

    def fetch(self) -> Sequence:
        if download_for(source := f"{self.set}/{self.name}"):
            return self.library.read(self.library.get(source))
        raise MissingSequence(f"{self.set or 'the suite'} has sequences missing; {self.advice}")


class DownloadableMember(Member):
    """A `set/Name` that is downloaded when it is loaded."""

    def load(self) -> Sequence:
        return self.library.read(self.library.get(self.name))


class PaperMember(Member):
    """One of the paper's thirteen: the best of its copies that is on disk, or else a download."""

    def on_disk(self) -> Iterator[tuple[Copy, Target]]:
        """The copies that are there, best first."""
        copies = paper_sources()[self.name]
        for copy in copies:
            if target := self.library.find(copy.path, other_than=[other.path for other in copies]):
                yield copy, replace(target, whole=True)

    def locate(self) -> Target | None:
        return next((target for _, target in self.on_disk()), None)

    def annotation(self) -> Annotation | None:
        return next((copy.adapt(self.library.annotation(target)) for copy, target in self.on_disk()), None)

    def load(self) -> Sequence:
        return self.read(*found) if (found := next(self.on_disk(), None)) else self.fetch()

    def fetch(self) -> Sequence:
        """The best copy that can be had, even if a worse one is on disk."""
        present, failures = next(self.on_disk(), None), []
        for copy in paper_sources()[self.name]:
            if present and present[0] == copy:
                return self.read(*present)
            if download_for(copy.path):
                try:
                    return self.read(copy, replace(self.library.get(copy.path), whole=True))
                except MissingSequence as error:
                    failures.append(error)
        raise MissingSequence(f"{self.name}: {failures[0]}")

    def read(self, copy: Copy, target: Target) -> Sequence:
        """One of the copies that `on_disk` gives, as the paper's suite runs it."""
        sequence = self.library.read(target)
        annotation = copy.adapt(sequence.annotation)
        return Sequence(annotation, sequence.frames, copy.scale, self.name, copy.stand_in, address=self.name)
