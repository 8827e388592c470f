"""Reads and writes box files: annotations and trackers' results alike, one row a frame."""

import csv
import math
import re
from functools import lru_cache
from pathlib import Path

import numpy as np

from parttrack_cli._ext.tables import plain_table
from parttrack_cli.datasets.boxes.header import columns_in, select_boxes
from parttrack_cli.errors import InputError
from parttrack_cli.files import protect
from parttrack_cli.geometry import Floats

BOX_SUFFIXES = (".txt", ".csv", ".tsv")
MAX_BYTES = 64 << 20  # about two million rows, which is 18 hours of video
MAX_LINE = 10_000

NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
ABSENT = frozenset({"nan", "-nan", "+nan", "-nan(ind)", "na", "n/a", "#n/a", "none", "null"})
CELL_ERROR = re.compile(r"#[A-Z/0]+[!?]")  # a spreadsheet's, such as #DIV/0!
GARBLED = re.compile(r"(?:\d++[^\d:]{1,4}+){3,}+\d*+")
DELIMITER = re.compile(r"[,;\t]")
EMPTY_ROW = re.compile(rb"^[ \t,;]*+\r*+\n", re.MULTILINE)
THOUSANDS = re.compile(r"-?([1-9]|1\d),\d{3}")  # could as well be a coordinate in a large frame

Row = tuple[int, list[str]]  # a line's number and its fields


def read_boxes(path: Path, data: bytes = b"") -> Floats:
    """The file's boxes as (n, 4) x, y, w, h. A line that is not clearly one box raises InputError."""
    data = data or read_limited(path)
    table = plain_table(data)
    if table is not None and table.shape[1] == 4:
        return table
    titles, rows = split_rows(path, data)
    line, first = rows[0]
    columns = columns_in(path, titles, len(first))
    if columns is None and len(first) != 4:
        raise InputError(f"{path}, line {line}: {_not_a_box(len(first))}")
    check_widths(path, rows)
    if columns is None:
        return np.array(to_numbers(path, rows))
    chosen = to_numbers(path, [(number, [fields[i] for i in columns.values()]) for number, fields in rows])
    return select_boxes(path, line, dict(zip(columns, np.array(chosen).T, strict=True)))


def read_table(path: Path, data: bytes) -> Floats:
    """All the numbers of a file whose rows are equally long, as (rows, columns). Titles are passed over."""
    table = plain_table(data)
    if table is not None:
        return table
    _, rows = split_rows(path, data)
    check_widths(path, rows)
    return np.array(to_numbers(path, rows))


def first_bytes(path: Path) -> bytes:
    """The start of a file, to tell its kind; nothing if it cannot be read."""
    try:
        with path.open("rb") as file:
            return file.read(4096)
    except OSError:
        return b""


def first_rows(path: Path) -> tuple[list[Row], list[Row]]:
    """As `split_rows`, for the start of a file. No rows if it shows no numbers."""
    return _first_rows(first_bytes(path))


@lru_cache(maxsize=1)  # Each layout in turn asks about the same file.
def _first_rows(start: bytes) -> tuple[list[Row], list[Row]]:
    try:
        return split_rows(Path(), b"\n".join(EMPTY_ROW.sub(b"", start).splitlines()[:8]))
    except InputError:
        return [], []


def format_boxes(boxes: Floats) -> str:
    """x,y,w,h lines, with up to four decimals."""
    rows = np.asarray(boxes, float).reshape(-1, 4).tolist()
    return "".join(",".join(map(_short, row)) + "\n" for row in rows)


def read_limited(path: Path) -> bytes:
    """The bytes of an annotation or a result, which is refused if it is past MAX_BYTES."""
    protect([path])
    try:
        with Path(path).open("rb") as file:
            data = file.read(1 << 16)  # asking for the limit at once would allocate that much
            if len(data) == 1 << 16:
                data += file.read(MAX_BYTES)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: past the limit of {MAX_BYTES >> 20} MB for a box file")
    return data


def read_flags(path: Path, count: int, spare: int = 0) -> Floats:
    """`count` whole numbers, on one line or on one each. Up to `spare` more are dropped."""
    words = read_text(path).translate(str.maketrans(',;"', "   ")).split()
    for word in dict.fromkeys(words):
        if not (
            re.fullmatch(r"\d{1,9}(\.\d*)?(e\+?0?\d)?", word, re.ASCII | re.IGNORECASE)
            and float(word).is_integer()
        ):
            raise InputError(f"{path}: {word[:40]!r} is not a whole number")
    if not 0 <= len(words) - count <= spare:
        raise InputError(f"{path}: has {len(words)} values, where {count} are expected")
    return np.array(words[:count], float)


def read_text(path: Path) -> str:
    """A file that comes with an annotation, within the size limit of box files."""
    return read_limited(path).decode("utf-8-sig", "replace")


def split_rows(path: Path, data: bytes) -> tuple[list[Row], list[Row]]:
    """The lines above the numbers, and the rows of numbers, of which there is at least one."""
    if b"\0" in data:
        raise InputError(f"{path}: not UTF-8 text (UTF-16, a spreadsheet or damaged?); save it as UTF-8 CSV")
    titles: list[Row] = []
    rows: list[Row] = []
    blank = 0
    for number, line in enumerate(re.split(r"\r?\r?\n|\r", data.decode("utf-8-sig", "replace")), 1):
        if len(line) > MAX_LINE:
            raise InputError(f"{path}, line {number}: past the limit of {MAX_LINE} characters a line")
        fields = _fields(line)
        if not any(fields):
            blank = blank or (number if rows else 0)
        elif blank:
            raise InputError(
                f"{path}, line {blank}: an empty row would shift the boxes after it; "
                "delete it, or write nan,nan,nan,nan for a frame without a box"
            )
        elif rows or _is_data(fields):
            rows.append((number, fields))
        else:
            titles.append((number, fields if DELIMITER.search(line) else [line]))
    if not rows:
        raise InputError(f"{path}: holds no boxes")
    return _without_empty_columns(titles, rows)


def to_numbers(path: Path, rows: list[Row]) -> list[list[float]]:
    """The fields of rows from `split_rows` as numbers; NaN where a word says that there is none."""
    values = [[_number(path, line, field) for field in fields] for line, fields in rows]
    commas = [(line, field) for line, fields in rows for field in fields if "," in field]
    if commas and all(THOUSANDS.fullmatch(field) for _, field in commas):
        line, field = commas[0]
        raise InputError(
            f"{path}, line {line}: the comma in {field} could mark decimals or thousands; "
            "use decimal points and no thousands separators"
        )
    return values


def check_widths(path: Path, rows: list[Row]) -> None:
    """Raise InputError unless all rows have as many fields as the first."""
    line, first = rows[0]
    for number, fields in rows:
        if len(fields) != len(first):
            raise InputError(
                f"{path}, line {number}: line {line} has {len(first)} values, and this {len(fields)}"
            )


def _without_empty_columns(titles: list[Row], rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """Spreadsheets leave some before the boxes, and a delimiter at each line's end makes one after them."""
    filled = {i for _, fields in rows for i, field in enumerate(fields) if field}
    kept = slice(min(filled), max(filled) + 1)
    full = len(rows[0][1])
    return (
        [
            (line, fields[kept] if len(fields) == full else list(filter(None, fields)))
            for line, fields in titles
        ],
        [(line, fields[kept]) for line, fields in rows],
    )


def _fields(line: str) -> list[str]:
    """Each line may have a delimiter of its own: OTB's BlurCar1 mixes them."""
    line = line.replace("\N{MINUS SIGN}", "-").strip(" \ufeff")
    if line.count(";") == 1:
        line = line.removesuffix(";")  # as MATLAB ends a row
    if line.startswith(("[", "(")):
        line = line.strip("[](), ")
    words = line.split()
    numbers = sum(map(_is_number, words))
    # Between spaces or tabs, a comma inside a word is decimal. One at a word's edge is the delimiter.
    spaced = "," not in line or (
        (numbers >= 3 or line.count("\t") >= 3) and not any("," in (word[0], word[-1]) for word in words)
    )
    if ";" in line or not spaced:
        fields = next(csv.reader([line], delimiter=";" if ";" in line else ",", skipinitialspace=True))
    else:
        fields = line.split("\t") if "\t" in line and numbers < len(words) else words
    return [field.strip().strip("\"'") for field in fields]


def _is_number(field: str) -> bool:
    return bool(NUMBER.fullmatch(field)) or field.lower() in ABSENT


def _is_data(fields: list[str]) -> bool:
    """Whether a line is meant as a row. A mistyped first row must not be dropped as a title."""
    values = [_is_number(field) or bool(CELL_ERROR.fullmatch(field)) for field in fields if field]
    # Or four numbers with something else between them, which is not a date and a time.
    return all(values) or sum(values) >= 3 or bool(GARBLED.fullmatch(",".join(fields)))


def _number(path: Path, line: int, field: str) -> float:
    if field.lower() in ABSENT:
        return math.nan
    if NUMBER.fullmatch(field) and math.isfinite(value := float(field.replace(",", "."))):
        return value
    cause = f"{field[:40]!r} is not a finite number" if field else "a value is missing"
    raise InputError(f"{path}, line {line}: {cause}")


def _not_a_box(count: int) -> str:
    hint = "; name the columns in a header" if count > 4 else ""
    if count == 8:
        hint = "; polygons are read only as VOT's groundtruth.txt, and decimal commas need ; between values"
    return f"{count} value{'s' * (count != 1)}, where a box has 4: x,y,w,h{hint}"


def _short(value: float) -> str:
    text = f"{value:.4f}".rstrip("0").rstrip(".")
    return "0" if text == "-0" else text
