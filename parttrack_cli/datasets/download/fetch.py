"""Gets a sequence by `set/Name` or by the paper's name for it: from disk, or else from the network."""

from dataclasses import replace

from parttrack_cli.datasets.download.transfer import Downloader
from parttrack_cli.datasets.layouts import find_targets
from parttrack_cli.datasets.layouts.base import Target
from parttrack_cli.datasets.layouts.otb import Otb
from parttrack_cli.datasets.resolve.library import Library, refuse_remains
from parttrack_cli.datasets.root import DataRoot, MissingSequence
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.datasets.suites import Source, data_sets, download_for, paper_sources
from parttrack_cli.errors import RunError


class Sources:
    def __init__(self, root: DataRoot) -> None:
        self.root = root
        self.library = Library(root)
        self._downloader = Downloader(self.library)

    def local(self, path: str) -> Target | None:
        """`set/Name` on disk. `*/name` is a folder of that name in the data root, or in any set."""
        if not path.startswith("*/"):
            return self.library.find(path)
        name = path[2:]
        stand_ins = [
            source.path.partition("/")[0]
            for source in paper_sources()[name]
            if source.path.endswith(f"/{name}")
        ]
        for parent in (self.root.path, *self.library.folders()):
            if parent != self.root.path and parent in map(self.library.folder, stand_ins):
                continue
            if (parent / name).is_dir() and (target := next(find_targets(parent / name), None)):
                return target
            refuse_remains(parent, name)
        return None

    def get(self, path: str) -> Target:
        """`set/Name`, downloaded if need be."""
        target, download = self.local(path), download_for(path)
        if target:
            return target
        cause = "is missing"
        if download and self.root.offline:
            cause = "is missing, and downloads are off"
        elif download:
            try:
                self._downloader.fetch(download)
            except RunError as error:
                cause = f"could not be downloaded ({error})"
            if target := self.local(path):
                return target
        raise MissingSequence(f"{path.removeprefix('*/')} {cause}; {self.advice(path)}")

    def advice(self, path: str) -> str:
        """What to get, and where to put it."""
        set_name, _, name = path.partition("/")
        if download := download_for(path):
            address, place = self._downloader.addresses(download)[0], self._downloader.destination(download)
            return f"get {address} and unpack it as {place}"
        if data_set := data_sets().get(set_name):
            place = self.root.path / (data_set.folder or set_name)
            return f"get it from {data_set.page} and unpack it in {place}"
        return f"put its frames and a box file in {self.root.path / set_name.strip('*') / name}"

    def local_paper(self, alias: str) -> tuple[Source, Target] | None:
        """The best of the sources that are on disk."""
        for source in paper_sources()[alias]:
            if target := self.local(source.path):
                return source, _whole(target)
        return None

    def download_paper(self, alias: str) -> tuple[Source, Target]:
        """The best source that can be had, even if a worse one is on disk."""
        failures = []
        for source in paper_sources()[alias]:
            try:
                return source, _whole(self.get(source.path))
            except MissingSequence as error:
                failures.append((download_for(source.path) is None, str(error)))
        # The message is about the best source that has an address.
        reason = min(failures, key=lambda failure: failure[0])[1]
        raise MissingSequence(reason if reason.startswith(alias) else f"{alias}: {reason}")

    def paper(self, alias: str) -> Sequence:
        source, target = self.local_paper(alias) or self.download_paper(alias)
        sequence = self.library.read(target)
        return replace(
            sequence,
            annotation=source.adapt(sequence.annotation),
            scale=source.scale,
            alias=alias,
            stand_in=source.stand_in,
            address=alias,
        )


def _whole(target: Target) -> Target:
    """The paper tracks from the first frame, also where OTB starts later."""
    return replace(target, whole=True) if isinstance(target, Otb) else target
