"""Seeds the global generators. Our trackers have private ones, but other people's often draw from these."""

import random
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import numpy as np


def seed_globals(seed: int) -> None:
    """Seed Python's and NumPy's generators, and PyTorch's: now, or as soon as it is imported."""
    random.seed(seed)
    np.random.seed(seed)
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, _SeedsTorch)]
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    else:
        sys.meta_path.insert(0, _SeedsTorch(seed))


class _SeedsTorch:
    """An import hook, since a plug-in may import PyTorch and draw a network's weights in one go."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "torch" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_seed(torch: ModuleType) -> None:
                execute(torch)
                torch.manual_seed(self._seed)

            spec.loader.exec_module = execute_and_seed  # type: ignore[method-assign, assignment]
        return spec
