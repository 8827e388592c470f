"""The bytes of a stored file: JSON with a checksum, and compressed arrays. docs/formats.md describes them."""

import base64
import json
import math
import zlib
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from parttrack_cli.evaluation.store.records import Pass

CHECKSUM = b',"crc32":'
MOST_DECIMALS = 9
_NAN = 2**53  # It stands for NaN among scaled numbers, which are all smaller.


def encode(record: Any) -> bytes:
    """Return a record's file. Python's own JSON keeps infinite settings, and names that are not UTF-8."""
    text = json.dumps(msgspec.to_builtins(record, enc_hook=_pack), separators=(",", ":"))
    return with_checksum(text.encode().removesuffix(b"}"))


def with_checksum(members: bytes) -> bytes:
    """Close a JSON object with one more member: the CRC-32 of all the bytes before it."""
    return b"%b%b%d}" % (members, CHECKSUM, zlib.crc32(members))


def compact(pass_: Pass) -> Pass:
    """Compress the masks, and drop needless digits: no clock has them, and parts are only drawn."""
    seconds = None if pass_.seconds is None else pass_.seconds.round(9)
    parts = None if pass_.parts is None else pass_.parts.round(2)
    masks = pass_.masks and zlib.compress("\n".join(pass_.masks).encode())
    return msgspec.structs.replace(pass_, seconds=seconds, parts=parts, masks=masks)


def expand_masks(pass_: dict[str, Any]) -> None:
    """Undo `compact` in the members of a pass."""
    if isinstance(pass_.get("masks"), str):
        pass_["masks"] = zlib.decompress(base64.b64decode(pass_["masks"])).decode().split("\n")


def _pack(value: Any) -> Any:
    """Compress an array exactly. Boxes change little by row, so most bytes of their differences are 0."""
    if isinstance(value, np.generic):
        return value.item()
    dtype = {"f": "<f8", "b": "|b1"}.get(value.dtype.kind, "<i8")
    numbers, decimals = _as_integers(value.astype("<f8")) if dtype == "<f8" else (value.astype("<i8"), None)
    steps = numbers.copy()
    steps[1:] -= numbers[:-1]
    unsigned = ((steps << 1) ^ (steps >> 63)).ravel().view("<u8")  # 0, -1, 1, -2 become 0, 1, 2, 3.
    width = math.ceil(int(unsigned.max(initial=0)).bit_length() / 8)
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    planes = unsigned.view(np.uint8).reshape(-1, 8)[:, :width].T.tobytes()
    packed = base64.b64encode(compressor.compress(planes) + compressor.flush()).decode()
    members = {"dtype": dtype, "shape": value.shape, "packed": packed}
    return members if decimals is None else members | {"decimals": decimals}


@np.errstate(over="ignore", invalid="ignore")
def _as_integers(values: NDArray[np.float64]) -> tuple[NDArray[np.int64], int | None]:
    """Scale the values by the least power of ten that makes them whole, or else take their bits."""
    unknown = np.isnan(values)
    known = np.where(unknown, 0, values)
    sample = known.ravel()[:: known.size // 16 | 1]  # A few values rule out most powers quickly.
    for decimals in range(MOST_DECIMALS + 1):
        if all((np.round(part, decimals) == part).all() for part in (sample, known)):
            scaled = np.rint(known * 10**decimals)
            if (abs(scaled) < _NAN).all():
                return np.where(unknown, _NAN, scaled).astype("<i8"), decimals
    return values.view("<i8"), None


def unpack(members: Any) -> Any:
    """Undo `_pack`."""
    size = math.prod(members["shape"])
    planes = np.frombuffer(zlib.decompress(base64.b64decode(members["packed"])), np.uint8)
    unsigned = np.zeros(size, "<u8")
    for byte, plane in enumerate(planes.reshape(-1, size) if size else ()):
        unsigned.view(np.uint8)[byte::8] = plane
    steps = (unsigned >> 1).view("<i8") ^ -(unsigned & 1).view("<i8")
    numbers = steps.reshape(members["shape"]).cumsum(axis=0)
    if members.get("decimals") is not None:
        return np.where(numbers == _NAN, np.nan, numbers / 10 ** members["decimals"])
    return numbers.astype(bool) if members["dtype"] == "|b1" else numbers.view(members["dtype"])
