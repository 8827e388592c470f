"""Finds SAM's weights and loads them once for each process. torch is imported only when both are there."""

import functools
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from parttrack_cli import config
from parttrack_cli.errors import InputError, RunError

if TYPE_CHECKING:
    from parttrack_cli.trackers.sam.network import Network

PUBLISHED = "facebook/sam2"  # names that start so are on the Hugging Face hub; all others are folders
FILES = ["config.json", "model.safetensors"]
ADVICE = f"give a folder that holds its {' and '.join(FILES)} with --set weights=FOLDER"


def shared_network(weights: str, side: int, device: str) -> "Network":
    """The process's one network for these settings. configs/trackers/plus-sam.toml explains them."""
    if not all(map(find_spec, ["torch", "transformers", "huggingface_hub"])):
        raise InputError('plus-sam needs torch and transformers: in a clone, run pip install ".[sam]"')
    place = weights if weights.startswith(PUBLISHED) else str(Path(weights).expanduser().absolute())
    return _loaded(place, side, device)


@functools.cache
def _loaded(weights: str, side: int, device: str) -> "Network":
    folder = _published(weights) if weights.startswith(PUBLISHED) else Path(weights)
    for name in FILES:
        if not (folder / name).is_file():
            raise InputError(f"plus-sam finds no {name} in {folder}; name a SAM 2.1 model, or {ADVICE}")

    from parttrack_cli.trackers.sam.network import Network, best_format

    where, dtype = best_format(device)
    try:
        return Network(str(folder), side, where, dtype, functools.partial(_loaded, weights, side, device))
    except Exception as error:  # a damaged file can raise anything
        raise InputError(f"{folder} does not load as a SAM 2.1 video model: {_first_line(error)}") from error


def _published(name: str) -> Path:
    """The model's folder in Hugging Face's cache. The hub is asked only for what is not there."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for file in FILES:
        path = try_to_load_from_cache(name, file)
        if isinstance(path, str):
            continue
        if config.offline():
            raise InputError(f"plus-sam needs {name}, which is not cached; run it once online, or {ADVICE}")
        try:
            path = hf_hub_download(name, file)
        except Exception as error:  # the client raises OSError, ValueError and its HTTP library's own
            raise RunError(f"could not download {name} ({_first_line(error)}); retry, or {ADVICE}") from error
    return Path(path).parent


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
