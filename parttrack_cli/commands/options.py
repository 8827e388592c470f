"""Options that several commands share."""

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from parttrack_cli import config, files
from parttrack_cli.data_root import DataRoot
from parttrack_cli.errors import InputError
from parttrack_cli.trackers import names
from parttrack_cli.trackers.registry import TRACKERS

Command = Callable[..., Any]

FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
SEQ_HELP = "A name from the paper (david), set/Name (otb/David), a folder, or demo."

suite_option = click.option(
    "--suite", metavar="NAME|FOLDER", help="A suite from `parttrack list`, or a folder."
)
seqs_option = click.option(
    "--seq", "names", multiple=True, metavar="NAME", help=f"{SEQ_HELP} May be repeated."
)
out_option = click.option(
    "--out", type=FOLDER, default="parttrack-out", help="The folder of stored runs and reports."
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**31), default=0, help="For trackers that draw random numbers."
)
timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0.1, 86400),
    default=60,
    metavar="SECONDS",
    help="Stop a tracker that takes longer than this to load, or on one frame.",
)


def _default_threads() -> int:
    count = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(count), 1) if count.isdecimal() else 1


def _devices(ctx: click.Context, option: click.Parameter, text: str | None) -> tuple[str, ...]:
    devices = () if text is None else tuple(device.strip() for device in text.split(","))
    if not all(re.fullmatch(r"\d+|(GPU|MIG)-[\w/-]+", device) for device in devices):
        raise InputError(f"--gpus {text}: write it as device numbers or UUIDs, such as 0,1")
    return devices


threads_option = click.option(
    "--threads",
    type=click.IntRange(1, 1024),
    default=_default_threads,
    show_default="OMP_NUM_THREADS, or 1",
    help="The threads of each tracker, in PyTorch, OpenCV, OpenMP and BLAS.",
)
gpus_option = click.option(
    "--gpus",
    callback=_devices,
    metavar="0,1,...",
    help="Give each worker one of these devices, as its CUDA_VISIBLE_DEVICES.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
force_option = click.option(
    "--force",
    is_flag=True,
    expose_value=False,
    callback=lambda ctx, option, is_given: files.force() if is_given else None,
    help="Replace files that parttrack did not write.",
)


def tracker_option(*aliases: str, **details: Any) -> Callable[[Command], Command]:
    """Make --tracker, as in `@tracker_option(default="plus")`."""
    resizing = ", ".join(name for name, entry in TRACKERS.items() if entry.resizes)
    return click.option(
        "--tracker",
        *aliases,
        metavar="NAME",
        help="A name from `parttrack list`, module:Class, file.py:Class or trax:COMMAND, with any settings "
        f"as in 'plus[cells=9]'. Of ours, only {resizing} follow changes of size; others keep a fixed size.",
        shell_complete=lambda ctx, param, start: [name for name in TRACKERS if name.startswith(start)],
        **details,
    )


def data_options(command: Command) -> Command:
    """Add --data and --offline, and pass them on as `root`."""

    @click.option(
        "--data", type=FOLDER, help="The data root. Default: PARTTRACK_DATA, or else in your data folder."
    )
    @click.option("--offline", is_flag=True, help="Download nothing; the same as PARTTRACK_OFFLINE=1.")
    @functools.wraps(command)
    def with_root(data: Path | None, offline: bool, **others: Any) -> Any:
        with (root := DataRoot(data, offline)).exported():
            return command(root=root, **others)

    return with_root


def settings_options(command: Command) -> Command:
    """Add --set and --config, and pass them on as `settings`."""

    @click.option("--set", "pairs", multiple=True, metavar="KEY=VALUE", help="Override a tracker setting.")
    @click.option(
        "--config",
        "file",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A TOML file of tracker settings; --set overrides it.",
    )
    @functools.wraps(command)
    def with_settings(pairs: tuple[str, ...], file: Path | None, **others: Any) -> Any:
        settings = (config.read_toml(file) if file else {}) | dict(map(names.setting, pairs))
        if "seed" in settings:
            raise InputError("the seed is not a tracker setting; pass --seed")
        return command(settings=settings, **others)

    return with_settings
