"""Drives our trackers with generated boxes, frames and settings.

    python tests/stress.py UPDATES [SEED [TRACKER...]]

.ci/sanitize runs it on kernels built with AddressSanitizer and UBSan.
"""

import importlib
import pkgutil
import sys
from collections import Counter

import msgspec
import numpy as np

from parttrack_cli import InputError, _ext, create
from parttrack_cli.trackers.registry import TRACKERS

NAMES = [name for name, entry in TRACKERS.items() if not (name.startswith("cv-") or entry.loads_model)]
KERNELS = [
    importlib.import_module(f"{_ext.__name__}.{module.name}")
    for module in pkgutil.iter_modules(_ext.__path__)
]


def side(rng, most):
    """Small and large are equally likely."""
    return float(np.exp(rng.uniform(0, np.log(most))))


def frames(rng):
    """An endless video: a drifting picture, with cuts to other sizes, blank frames and odd strides."""
    while True:
        height, width = (int(side(rng, 400) if rng.random() < 0.4 else rng.uniform(60, 260)) for _ in "hw")
        grain = int(side(rng, 20))
        shape = (height // grain + 1, width // grain + 1, rng.choice([1, 3, 4]))
        picture = rng.integers(0, 256, shape, np.uint8).repeat(grain, 0).repeat(grain, 1)[:height, :width]
        drift = rng.integers(-12, 13, 2)
        for step in range(rng.integers(1, 30)):
            frame = np.roll(picture, drift * step, (0, 1))
            if rng.random() < 0.1:
                frame = np.full_like(frame, rng.choice([0, 255]))
            yield frame[::-1, ::-1] if drift[0] % 5 == 0 else frame


def tracker_for(name, rng):
    """Half the time, with some numeric settings moved towards zero or up to threefold."""
    preset = msgspec.to_builtins(create(name).settings)
    numeric = [key for key, value in preset.items() if type(value) in (int, float)]
    keys = rng.choice(numeric, rng.choice([0, 0, 1, 3])).tolist()
    changes = {key: type(preset[key])(preset[key] * rng.choice([0, 0.05, 0.3, 0.7, 1.5, 3])) for key in keys}
    try:
        return create(name, int(rng.integers(1000)), **changes)
    except InputError:
        return create(name)


def episode(name, rng):
    for kernel in KERNELS:
        if hasattr(kernel, "paths"):
            kernel.use_path(rng.choice(kernel.paths()))
    video, tracker = frames(rng), tracker_for(name, rng)
    first = next(video)
    height, width = first.shape[:2]
    w, h = (side(rng, 2 * limit) if rng.random() < 0.5 else max(limit * 0.4, 1) for limit in (width, height))
    box = (rng.uniform(0.01 - w, width - 0.01), rng.uniform(0.01 - h, height - 0.01), w, h)
    tracker.init(first, box)
    count = int(rng.integers(1, 40))
    for _ in range(count):
        estimate = tracker.update(next(video))
        assert np.isfinite([estimate.box, *estimate.parts]).all(), (name, tracker.settings, box)
    return count


def main(updates, seed, names):
    done, number = Counter(), 0
    while done.total() < updates or number < len(names):
        name = names[number % len(names)]
        try:
            done[name] += episode(name, np.random.default_rng([seed, number]))
        except Exception as error:
            error.add_note(f"episode {number} of seed {seed}, with {name}")
            raise
        number += 1
    print(f"{done.total()} updates from {number} starts, at least {min(done.values())} a tracker")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0, sys.argv[3:] or NAMES)
