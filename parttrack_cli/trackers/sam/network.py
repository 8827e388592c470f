"""Finds SAM's weights, and runs its steps: as exported ONNX files on a CPU, and in torch on a GPU."""

import functools
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from parttrack_cli import files, fingerprints
from parttrack_cli.data_root import DataRoot, plain_path
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.progress import progress_bar
from parttrack_cli.trackers.code_hash import module_digest
from parttrack_cli.trackers.net.network import Graph, Tensor, onnxruntime
from parttrack_cli.trackers.sam.shapes import steps

PUBLISHED = "facebook/sam2"  # Names that start so are on the Hugging Face hub, and all others are folders.
EXPORTER = f"{__package__}.modules"
FILES = ["config.json", "model.safetensors"]
ADVICE = f"give a folder that holds its {' and '.join(FILES)} with --set weights=FOLDER"


class Sam(NamedTuple):
    """Names a model. Each process loads a step once, on first use, and all its trackers share that."""

    weights: Path
    size: int
    device: str
    exported: Path | None  # A CPU runs the ONNX files in this folder.

    @classmethod
    def prepare(cls, weights: str, size: int, device: str) -> "Sam":
        """Download and export what is not cached yet. The arguments are the settings of those names."""
        if not all(map(find_spec, ["torch", "transformers", "huggingface_hub", "onnx"])):
            raise InputError('plus-sam needs torch and transformers: in a clone, run pip install ".[sam]"')
        folder = _published(weights) if weights.startswith(PUBLISHED) else plain_path(weights)
        for name in FILES:
            if not (folder / name).is_file():
                raise InputError(f"plus-sam finds no {name} in {folder}; name a SAM 2.1 model, or {ADVICE}")
        device = _present_device(device)
        return cls(folder, size, device, _exported(folder, size) if device == "cpu" else None)

    def run(self, kind: str, side: int, *inputs: Tensor) -> list[Tensor]:
        """Take one step. `modules.py` describes the inputs and outputs of each kind."""
        return _step(self, kind, side).run(*inputs)


@functools.cache
def _step(sam: Sam, kind: str, side: int) -> Any:
    if sam.exported:
        path = sam.exported / f"{kind}-{side}.onnx"
        return Graph(path, path.read_bytes())
    from parttrack_cli.trackers.sam.modules import load_step

    return load_step(sam.weights, kind, side).to(sam.device)


def _present_device(device: str) -> str:
    """Resolve "auto", and refuse an absent GPU. torch takes seconds to import, so it is asked last."""
    if device == "cpu" or (device == "auto" and not shutil.which("nvidia-smi")):
        return "cpu"
    import torch

    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if torch.get_device_module(device).device_count() <= (torch.device(device).index or 0):
        raise InputError(f"plus-sam: torch finds no device {device!r} here; use --set device=auto")
    return device


def _published(name: str) -> Path:
    """Return the model's folder in Hugging Face's cache. The hub is asked only for what is not there."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for file in FILES:
        path = try_to_load_from_cache(name, file)
        if isinstance(path, str):
            continue
        if DataRoot().offline:
            raise InputError(f"plus-sam needs {name}, which is not cached; run it once online, or {ADVICE}")
        print(f"Downloading {file} of {name}", file=sys.stderr)
        try:
            path = hf_hub_download(name, file)
        except Exception as error:  # The client raises OSError, ValueError and its HTTP library's own.
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise RunError(f"could not download {name} ({cause}); retry, or {ADVICE}") from error
    return Path(path).parent


def _exported(weights: Path, size: int) -> Path:
    """Return the folder of the network's ONNX files. Its name is a hash of all that they depend on."""
    from huggingface_hub import cached_assets_path

    sources = fingerprints.of_files([weights / name for name in FILES])
    makers = f"{module_digest(EXPORTER, within=(str(__package__),))} {onnxruntime.__version__} {size}"
    folder = cached_assets_path("parttrack", "sam", "onnx") / files.digest(sources.encode(), makers.encode())
    if not folder.exists():
        with FileLock(folder.parent / "lock"), tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            if not folder.exists():  # Another process may have held the lock.
                _export(weights, size, Path(staging, "files"))
                Path(staging, "files").rename(folder)
    return folder


def _export(weights: Path, size: int, folder: Path) -> None:
    print("Preparing SAM for this CPU, which takes about a minute, once.", file=sys.stderr)
    folder.mkdir()
    command = [sys.executable, "-P", "-m", EXPORTER, str(weights), str(size), str(folder)]
    with (
        (folder.parent / "log").open("w+", errors="replace") as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log) as child,
        progress_bar(len(steps(size)), "Exporting", "file") as bar,
    ):
        for _ in child.stdout or ():
            bar.update()
        if child.wait():
            log.seek(0)
            cause = log.read().strip().rpartition("\n")[2]
            raise InputError(f"plus-sam could not export its model: {cause}")
