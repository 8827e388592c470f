"""What `parttrack data` does: fetches sequences, and looks for faults in them before a long run."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from parttrack_cli.datasets.demo import demo_sequence
from parttrack_cli.datasets.download.fetch import Sources
from parttrack_cli.datasets.layouts.base import Listing
from parttrack_cli.datasets.resolve.lookup import find_target
from parttrack_cli.datasets.resolve.members import Member, members_of, paper_member, present
from parttrack_cli.datasets.resolve.names import otb_target
from parttrack_cli.datasets.root import MissingSequence, plain_path
from parttrack_cli.datasets.sequence import Annotation, Sequence
from parttrack_cli.datasets.suites import download_for, named_suites, paper_sources, suite_called
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import has_area, overlap
from parttrack_cli.media.image_file import decode
from parttrack_cli.media.image_folder import ImageFrames, is_image


def members_named(name: str, sources: Sources, only: Collection[str] = ()) -> list[Member]:
    """The members of a suite or a folder, or else the one sequence of that name."""
    if name == "demo":
        return [Member(name, demo_sequence, lambda: None)]
    if name in paper_sources():
        return [paper_member(name, sources)]
    if (
        name.lower() == "paper"
        or suite_called(name)
        or sources.library.folder(name)
        or plain_path(name).is_dir()
    ):
        return members_of(name, sources, only)[1]
    return [present(find_target(name, sources), sources)]


def fetch(name: str, member: Member, sources: Sources) -> Sequence:
    """A member of `members_named(name)`, downloaded if need be. The paper's get their best source."""
    if name.lower() == "paper" or name in paper_sources():
        sources.download_paper(member.name)
    elif (key := suite_called(name)) and not member.locate():
        path = f"{named_suites()[key].set}/{member.name}"
        if not download_for(path):
            raise MissingSequence(f"{key} has sequences missing; {sources.advice(path)}")
        return sources.library.read(sources.get(path))
    return member.load()


def faults(member: Member) -> Iterator[str]:
    """Every fault in one member, a line each. One that is absent raises MissingSequence."""
    try:
        sequence = member.load()
    except MissingSequence:
        raise
    except InputError as error:
        yield str(error)
        with suppress(InputError):  # which is the fault just reported
            if (target := member.locate()) and target.media.is_dir():
                images = filter(is_image, Listing(target.media).files)
                yield from _undecodable([target.media / name for name in images], [])
        return
    sizes: list[tuple[int, ...]] = []
    if isinstance(sequence.frames, ImageFrames):
        yield from _undecodable(sequence.frames.paths, sizes)
    else:
        try:
            sizes = [frame.shape[1::-1] for frame in sequence.frames.read()]
        except InputError as error:
            yield str(error)
    yield from _misfits(sequence.annotation, sizes)


def _undecodable(paths: list[Path], sizes: list[tuple[int, ...]]) -> Iterator[str]:
    """Adds the sound images' (width, height) to `sizes`."""
    for path in paths:
        try:
            sizes.append(decode(path).shape[1::-1])
        except InputError as error:
            yield str(error)


def _misfits(annotation: Annotation, sizes: list[tuple[int, ...]]) -> Iterator[str]:
    """Signs that the annotation is not that of these frames."""
    truth = annotation.truth
    known = otb_target(annotation.name) if annotation.set == "otb" else None
    if known and not known.first_image(len(truth)):
        yield f"the annotation has {len(truth)} boxes, where OTB's has {known.rows}"
    if not sizes:
        return
    width, height = np.max(sizes, axis=0)
    labelled = has_area(truth) if annotation.visible is None else has_area(truth) & annotation.visible
    outside = overlap(truth, (annotation.origin, annotation.origin, width, height)) == 0
    if outside[0]:
        yield f"the first box lies outside the {width}x{height} frame"
    # Some benchmarks follow a target for a while after it has left.
    elif (count := (outside & labelled).sum()) > labelled.sum() / 4:
        yield f"{count} of {labelled.sum()} boxes lie outside the {width}x{height} frames"
