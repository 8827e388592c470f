"""Makes and calls the tracker that the user asked for, with the global generators seeded."""

import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from parttrack_cli.errors import foreign_code
from parttrack_cli.trackers import names, registry
from parttrack_cli.trackers.base import Tracker


class Launcher(NamedTuple):
    """A tracker's name, settings and seed, from which any number of instances can be made."""

    name: str
    settings: Mapping[str, Any]
    seed: int = 0

    def create(self) -> Tracker[Any]:
        seed_globals(self.seed)
        with self.running("to load"):
            return registry.create(self.name, seed=self.seed, **self.settings)

    @contextmanager
    def running(self, when: str) -> Iterator[None]:
        """Keep a tracker's prints out of the results, and give its exceptions as one line."""
        with foreign_code(f"{names.label(self.name)} failed {when}: "), redirect_stdout(sys.stderr):
            yield


def seed_globals(seed: int) -> None:
    """Seed the generators from which plug-ins draw. PyTorch's is seeded now, or as soon as it is imported."""
    random.seed(seed)
    np.random.seed(seed)
    _TorchImporter.seed = seed
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    elif _TorchImporter not in sys.meta_path:
        sys.meta_path.insert(0, _TorchImporter)


class _TorchImporter(SourceFileLoader):
    """Seeds PyTorch as it is imported, since a plug-in may import it and draw from it within one call."""

    seed = 0

    @classmethod
    def find_spec(cls, name: str, path: object, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "torch" else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = cls(name, spec.loader.path)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        module.manual_seed(self.seed)
