"""Looks for faults in a sequence before a long run."""

from collections.abc import Iterator

import numpy as np

from parttrack_cli.data_root import MissingSequence
from parttrack_cli.datasets.lookup import Member
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.datasets.suites import known_target
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import has_area, overlap
from parttrack_cli.media.image_file import decode
from parttrack_cli.media.image_folder import ImageFrames
from parttrack_cli.media.suffixes import is_image


def faults(member: Member) -> Iterator[str]:
    """Yield every fault in one member, a line each. One that is absent raises MissingSequence."""
    annotation, images, sizes = None, [], []
    try:
        sequence = member.load()
        if isinstance(sequence.frames, ImageFrames):
            images = sequence.frames.paths
        else:  # A video cannot be read on past its first fault.
            sizes = [frame.shape[:2] for frame in sequence.frames.pixels()]
        annotation = sequence.annotation
    except MissingSequence:
        raise
    except InputError as error:
        yield str(error)
        in_folder = sorted(member.target.media.glob("*")) if member.target else []
        images = [path for path in in_folder if is_image(path.name) and str(path) not in str(error)]
    for path in images:
        try:
            sizes.append(decode(path).shape[:2])
        except InputError as error:
            yield str(error)
    if annotation and sizes:
        yield from _misfits(annotation, *np.max(sizes, axis=0))


def _misfits(annotation: Annotation, height: int, width: int) -> Iterator[str]:
    """Yield signs that the annotation is not that of frames of this size."""
    truth, known = annotation.truth, known_target(annotation.data_set, annotation.name)
    if known and not known.first_image(len(truth)):
        yield f"the annotation has {len(truth)} boxes, where the benchmark's has {known.rows}"
    labelled = has_area(truth) if annotation.visible is None else has_area(truth) & annotation.visible
    outside = overlap(truth, (annotation.origin, annotation.origin, width, height)) == 0
    count = (outside & labelled).sum()
    if outside[0]:
        yield f"the first box lies outside the {width}x{height} frame"
    elif count > labelled.sum() / 4:  # Some benchmarks follow a target for a while after it has left.
        yield f"{count} of {labelled.sum()} boxes lie outside the {width}x{height} frames"
