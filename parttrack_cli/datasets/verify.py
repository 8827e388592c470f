"""Looks for faults in a sequence before a long run."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from parttrack_cli.data_root import MissingSequence
from parttrack_cli.datasets.resolve.members import Member
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.datasets.suites import known_target
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import has_area, overlap
from parttrack_cli.media.image_file import decode
from parttrack_cli.media.image_folder import ImageFrames
from parttrack_cli.media.suffixes import is_image


def faults(member: Member) -> Iterator[str]:
    """Yield every fault in one member, a line each. One that is absent raises MissingSequence."""
    sizes: list[tuple[int, ...]] = []
    try:
        sequence = member.load()
        if isinstance(sequence.frames, ImageFrames):
            yield from _undecodable(sequence.frames.paths, sizes)
        else:
            sizes = [frame.shape[1::-1] for frame in sequence.frames.pixels()]
        yield from _misfits(sequence.annotation, sizes)
    except MissingSequence:
        raise
    except InputError as error:
        yield str(error)
        images = member.target.media.glob("*") if member.target else ()
        others = [path for path in sorted(images) if is_image(path.name) and str(path) not in str(error)]
        yield from _undecodable(others, [])


def _undecodable(paths: list[Path], sizes: list[tuple[int, ...]]) -> Iterator[str]:
    """Yield each damaged image's fault, and add the others' (width, height) to `sizes`."""
    for path in paths:
        try:
            sizes.append(decode(path).shape[1::-1])
        except InputError as error:
            yield str(error)


def _misfits(annotation: Annotation, sizes: list[tuple[int, ...]]) -> Iterator[str]:
    """Yield signs that the annotation is not that of these frames."""
    truth = annotation.truth
    known = known_target(annotation.data_set, annotation.name)
    if known and not known.first_image(len(truth)):
        yield f"the annotation has {len(truth)} boxes, where the benchmark's has {known.rows}"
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
