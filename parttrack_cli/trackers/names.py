"""Settings as users type them: `--set cells=9`, and in a tracker's name, as in `plus[cells=9]`.

Values are TOML's or Python's constants, and any other text is a string. `split` reads back exactly what
`join` writes, so two different settings never give one name.
"""

import ast
import json
import re
import tomllib
from collections.abc import Mapping
from typing import Any

from parttrack_cli.errors import InputError

_QUOTED = r""""(?:\\.|[^"\\])*"|(?<![^=,\[{\s])'[^']*'"""  # an apostrophe inside a word opens nothing
_KEY = r'[\w.-]+|"(?:\\.|[^"\\])*"'


def split(name: str) -> tuple[str, dict[str, Any]]:
    """The name without its settings, and those settings."""
    for opening in re.finditer(rf"\[(?=\s*({_KEY})\s*=|\]$)", name) if name.endswith("]") else ():
        if (pairs := items(name[opening.end() : -1])) is not None:
            return name[: opening.start()], dict(setting(pair) for pair in pairs if pair.strip())
    return name, {}


def join(name: str, settings: Mapping[str, Any]) -> str:
    """The name with its settings, in the order of their keys."""
    pairs = ",".join(f"{_key(key)}={text_of(settings[key])}" for key in sorted(settings))
    return f"{name}[{pairs}]" if pairs else name


def setting(pair: str) -> tuple[str, Any]:
    """The key and the value of `key=value`."""
    key, text = key_and_text(pair)
    return key, value_of(text)


def key_and_text(pair: str) -> tuple[str, str]:
    """The key of `key=value`, and the value as it was typed."""
    match = re.fullmatch(rf"\s*({_KEY})\s*=(.*)", pair, re.DOTALL)
    if not match:
        raise InputError(f"setting {pair!r}: write it as key=value")
    return value_of(match[1]) if match[1].startswith('"') else match[1], match[2]


def value_of(text: str) -> Any:
    """A number, boolean, list, table or quoted string. Anything else, a date too, stays text."""
    text = text.strip()
    if re.fullmatch(r"True|False|None|[+-]?(\.[0-9]+|[0-9]+\.)([eE][+-]?[0-9]+)?", text):
        return ast.literal_eval(text)  # as a string, "False" would be true
    try:
        parsed = tomllib.loads(f"value = {text}")
    except (ValueError, RecursionError):
        return text
    has_comment = "#" in re.sub(_QUOTED, "", text)
    return (
        text if has_comment or len(parsed) > 1 or hasattr(parsed["value"], "isoformat") else parsed["value"]
    )


def text_of(value: Any) -> str:
    """The shortest text from which `value_of` gives this value, also among other settings."""
    bare = (
        isinstance(value, str)
        and re.fullmatch(r"[^\[\]{},\"'\x00-\x1f]+", value)
        and value_of(value) == value
    )
    return value if bare else _toml(value)


def items(text: str) -> list[str] | None:
    """The text cut at each comma outside brackets and quotes, or None if the brackets do not pair up."""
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
        return f"{{{','.join(f'{_key(key)}={_toml(one)}' for key, one in value.items())}}}"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else repr(value)
