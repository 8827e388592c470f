"""Finds the one target that a path or `set/Name` means."""

import os
from itertools import islice

from parttrack_cli.datasets.download.fetch import Sources
from parttrack_cli.datasets.layouts import find_targets
from parttrack_cli.datasets.layouts.base import Target
from parttrack_cli.datasets.resolve.members import suggestion
from parttrack_cli.datasets.resolve.names import otb_targets
from parttrack_cli.datasets.root import MissingSequence, plain_path
from parttrack_cli.datasets.suites import data_sets, download_for, paper_sources
from parttrack_cli.errors import InputError


def find_target(name: str, sources: Sources) -> Target:
    """A path that exists comes first, then the data root, then a download."""
    return _at_path(name) or _in_root(name, sources)


def _at_path(text: str) -> Target | None:
    """The one target in a folder. Where there are several, its box file or video picks one."""
    path = plain_path(text)
    if not text or not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        return None
    if path.is_dir():
        targets = list(islice(find_targets(path), 2))
    else:
        # UAV123 and TrackingNet keep their box files one or two folders down.
        nearby = (target for folder in path.parents[:3] for target in find_targets(folder, depth=0))
        targets = list(islice((target for target in nearby if path in (target.boxes, target.media)), 1))
    if not targets:
        raise InputError(f"{text}: not a sequence, which is a folder of images or a video, with a box file")
    if len(targets) > 1:
        raise InputError(
            f"{text} holds several sequences; use it as a suite, or name one by its box file, "
            f"such as {targets[0].boxes}"
        )
    return targets[0]


def _in_root(name: str, sources: Sources) -> Target:
    set_name, slash, _ = name.partition("/")
    if set_name and slash and ".." not in name.split("/"):
        if download_for(name):
            return sources.get(name)
        if target := sources.local(name):
            return target
        if target := _at_path(str(sources.root.path / name)):
            return target
        data_set = data_sets().get(set_name)
        if data_set and not data_set.addresses:  # its members are not listed, so the name may well be right
            raise MissingSequence(f"{name} is missing; {sources.advice(name)}")
    elif (folder := sources.library.folder(name)) and (target := _at_path(str(folder))):
        return target
    known = ["demo", *paper_sources(), *(f"otb/{target.name}" for target in otb_targets().values())]
    if folder := sources.library.folder(set_name):
        known += [f"{folder.name}/{target.name}" for target in find_targets(folder)]
    hint = suggestion(name, known) or "; give a name from `parttrack list`, set/Name or a folder"
    raise InputError(f"no sequence or folder is called {name}{hint}")
