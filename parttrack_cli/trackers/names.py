"""Trackers' names and settings as users type them: `--set cells=9`, `plus[cells=9]` or `trax:COMMAND`.

Values are TOML's or Python's constants, and any other text is a string. `split` reads back exactly what
`join` writes, so two different settings never give one name.
"""

import ast
import json
import os
import re
import shlex
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from parttrack_cli.errors import InputError

TRAX = "trax:"
SCRIPTS = (".py", ".sh", ".m", ".jl", ".jar")
_QUOTED = r""""(?:\\.|[^"\\])*"|(?<![^=,\[{\s])'[^']*'"""  # An apostrophe inside a word opens nothing.
_KEY = r'[\w.-]+|"(?:\\.|[^"\\])*"'


def split(name: str) -> tuple[str, dict[str, Any]]:
    """Return the name without its settings, and those settings. A path in it may have brackets too."""
    for opening in re.finditer(rf"\[(?=\s*({_KEY})\s*=|\]$)", name) if name.endswith("]") else ():
        if (pairs := items(name[opening.end() : -1])) is not None:
            return name[: opening.start()], dict(setting(pair) for pair in pairs if pair.strip())
    return name, {}


def join(name: str, settings: Mapping[str, Any]) -> str:
    """Return the name with its settings, in the order of their keys."""
    pairs = ",".join(f"{_key(key)}={text_of(settings[key])}" for key in sorted(settings))
    return f"{name}[{pairs}]" if pairs else name


def label(name: str) -> str:
    """Shorten a name for tables: to its class, or to the script, module or program that its command runs."""
    name, settings = split(name)
    if not (words := command_words(name)):
        return join(name.rpartition(":")[2], settings)
    script = next((word for word in words if word.endswith(SCRIPTS)), words[0])
    return join(words[2] if words[1:2] == ["-m"] and words[2:] else Path(script).stem, settings)


def command_words(name: str) -> list[str]:
    """Split a TraX tracker's command as a shell would. Any other tracker has no words."""
    command = name.removeprefix(TRAX) if name.startswith(TRAX) else ""
    try:
        words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    if name.startswith(TRAX) and not words:
        raise InputError("write a TraX tracker as trax:COMMAND")
    return words


def setting(pair: str) -> tuple[str, Any]:
    """Return the key and the value of `key=value`."""
    key, text = key_and_text(pair)
    return key, value_of(text)


def key_and_text(pair: str) -> tuple[str, str]:
    """Return the key of `key=value`, and the value as it was typed."""
    match = re.fullmatch(rf"\s*({_KEY})\s*=(.*)", pair, re.DOTALL)
    if not match:
        raise InputError(f"setting {pair!r}: write it as key=value")
    return value_of(match[1]) if match[1].startswith('"') else match[1], match[2]


def value_of(text: str) -> Any:
    """Read a number, boolean, list, table or quoted string. Anything else, a date too, stays text."""
    text = text.strip()
    if re.fullmatch(r"True|False|None|[+-]?(\.[0-9]+|[0-9]+\.)([eE][+-]?[0-9]+)?", text):
        return ast.literal_eval(text)  # TOML lacks these, and the string "False" would count as true.
    try:
        parsed = tomllib.loads(f"value = {text}")
    except (ValueError, RecursionError):
        return text
    has_more = len(parsed) > 1 or "#" in re.sub(_QUOTED, "", text)  # It has a second line, or a comment.
    return text if has_more or hasattr(parsed["value"], "isoformat") else parsed["value"]


def text_of(value: Any) -> str:
    """Write the shortest text from which `value_of` gives this value, also among other settings."""
    is_plain = isinstance(value, str) and re.fullmatch(r"[^\[\]{},\"'\x00-\x1f]+", value)
    return value if is_plain and value_of(value) == value else _toml(value)


def items(text: str) -> list[str] | None:
    """Cut the text at each comma outside brackets and quotes. Return None if brackets do not pair up."""
    depth, cuts = 0, [-1]
    for token in re.finditer(rf"{_QUOTED}|[\[\]{{}},]", text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth < 0:
            return None
        if token[0] == "," and not depth:
            cuts.append(token.start())
    return None if depth else [text[cut + 1 : end] for cut, end in zip(cuts, [*cuts[1:], None], strict=True)]


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _toml(key)


def _toml(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_toml, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{_key(key)}={_toml(item)}' for key, item in value.items())}}}"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else repr(value)
