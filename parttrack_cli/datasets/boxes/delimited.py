"""The one reader of delimited text: box files, flags, times, keys and MOT's tracks all come through here."""

import csv
import io
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from parttrack_cli._ext.tables import plain_table
from parttrack_cli.errors import InputError
from parttrack_cli.files import protect
from parttrack_cli.geometry import Floats

MAX_BYTES = 64 << 20  # about two million rows, which is 18 hours of video
MAX_TITLES = 1000  # lines above the first row

NO_VALUE = frozenset({"-nan(ind)", "na", "n/a", "#n/a", "none", "null"})  # other spellings of nan
AS_PYTHON = str.maketrans({",": ".", "\N{MINUS SIGN}": "-", "'": " ", "_": "?"})  # float() takes 1_0.
CELL_ERROR = re.compile(r"#[A-Z/0]+[!?]")  # a spreadsheet's, such as #DIV/0!
COMMENT = re.compile(rf" *(?!{CELL_ERROR.pattern})#")
GARBLED = re.compile(r"(?:\d++[^\d:]{1,4}+){3,}+\d*+")  # four numbers or more, but not a date and a time
THOUSANDS = re.compile(r"-?([1-9]|1\d)[.,]\d{3}")  # 1,234 might be a coordinate in a large frame.


class Row(NamedTuple):
    """One line of a file."""

    line: int  # from 1
    fields: list[str]


class Delimited:
    """A text file of titles and then rows of values. It is read once, when it is first needed."""

    def __init__(self, path: Path, data: bytes | None = None) -> None:
        self.path = path
        if data is not None:
            self.data = data

    @cached_property
    def data(self) -> bytes:
        """The file's bytes. One that is missing or past MAX_BYTES raises InputError."""
        protect([self.path])
        try:
            with self.path.open("rb") as file:
                data = file.read(1 << 16)  # Asking for the limit at once would allocate that much.
                data += file.read(MAX_BYTES) if len(data) == 1 << 16 else b""
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from None
        if len(data) > MAX_BYTES:
            raise InputError(f"{self.path}: past the limit of {MAX_BYTES >> 20} MB for a box file")
        return data

    @property
    def text(self) -> str:
        """The file's text, with U+FFFD in place of each byte that is not UTF-8."""
        if b"\0" in self.data:
            raise InputError(f"{self.path}: not UTF-8 text (UTF-16, or a workbook?); save it as UTF-8 CSV")
        return self.data.decode("utf-8-sig", "replace")

    @cached_property
    def plain(self) -> Floats | None:
        """The numbers of a file that has nothing but equally long rows of them, which is quick to read."""
        return plain_table(self.data)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield the number and the text of every line."""
        return enumerate(io.StringIO(self.text.replace("\r\r\n", "\n"), newline=None), 1)

    @cached_property
    def first(self) -> Row:
        """The first row of values. It has no fields if there is none, or if the file cannot be read."""
        with suppress(InputError):
            for number, line in islice(self.lines(), MAX_TITLES):
                if _holds_values(line):
                    return Row(number, split_line(line))
        return Row(MAX_TITLES + 1, [])

    @property
    def titles(self) -> list[tuple[int, str]]:
        """The lines above the first row, among which may be a header."""
        return list(islice(self.lines(), self.first.line - 1))

    def rows(self, numbered: bool = False) -> list[Row]:
        """Split the lines from the first row on. An empty one between them raises InputError.

        Rows that are `numbered` name their frames, so empty lines, comments and headers may lie between them.
        """
        rows: list[Row] = []
        titles = {line for _, line in self.titles}
        for number, line in self._body():
            fields, is_title = split_line(line), line in titles or COMMENT.match(line)
            if not any(fields) or (numbered and is_title):
                continue
            if rows and not numbered and number > rows[-1].line + 1:
                advice = "delete it, or write nan,nan,nan,nan for a frame without a box"
                raise self.error(rows[-1].line + 1, f"an empty row would shift the boxes after it; {advice}")
            rows.append(Row(number, fields))
        return rows

    def table(self, columns: list[int] | None = None, numbered: bool = False) -> Floats:
        """Read equally long rows as (rows, columns): those asked for, or all that are not wholly empty."""
        plain = self.plain
        if plain is None:  # Below its titles, it may still be plain.
            plain = plain_table("".join(line for _, line in self._body()).encode())
        if plain is not None and max(columns or [0]) < plain.shape[1]:
            return plain[:, columns or slice(None)].copy()
        rows = self.rows(numbered)
        if not rows:
            raise InputError(f"{self.path}: holds no boxes")
        filled = sorted({index for row in rows for index, field in enumerate(row.fields) if field})
        chosen = columns or filled
        widths = [min(len(row.fields), filled[-1] + 1) for row in rows]
        for row, width in zip(rows, widths, strict=True):
            if width != widths[0]:
                raise self.error(row.line, f"line {rows[0].line} has {widths[0]} values, and this {width}")
        if max(chosen) >= widths[0]:
            raise self.error(rows[0].line, f"column {max(chosen) + 1} has no value")
        return np.array(self.numbers([Row(line, [fields[i] for i in chosen]) for line, fields in rows]))

    def numbers(self, rows: list[Row]) -> list[list[float]]:
        """Read the fields of these rows as finite numbers, or as NaN where a word says that there is none."""
        values = [[self._number(line, field) for field in fields] for line, fields in rows]
        # A comma might mark thousands. If some comma clearly marks decimals, then a point might.
        doubtful = [(line, field) for line, fields in rows for field in fields if "," in field]
        if not all(THOUSANDS.fullmatch(field) for _, field in doubtful):
            doubtful = [(line, field) for line, fields in rows for field in fields if "." in field]
        for line, field in doubtful:
            if THOUSANDS.fullmatch(field):
                advice = "use decimal points and no thousands separators"
                raise self.error(line, f"{field} could have decimals or thousands; {advice}")
        return values

    def error(self, line: int, cause: str) -> InputError:
        """Make the error that names this file, a line and a cause."""
        return InputError(f"{self.path}, line {line}: {cause}")

    def _body(self) -> Iterator[tuple[int, str]]:
        return islice(self.lines(), self.first.line - 1, None)

    def _number(self, line: int, field: str) -> float:
        value = parse_number(field)
        if value is None or math.isinf(value):
            cause = f"{field[:40]!r} is not a finite number" if field else "a value is missing"
            raise self.error(line, cause)
        return value


def text_if_any(path: Path) -> str:
    """Read the text of a file that need not exist."""
    return Delimited(path).text if path.is_file() else ""


def split_line(line: str) -> list[str]:
    """Split a line at its own delimiter, since a file may mix them, as OTB's BlurCar1 does.

    >>> split_line("10,5;20;30;40"), split_line('3, "car, red", 10')
    (['10,5', '20', '30', '40'], ['3', 'car, red', '10'])
    """
    line = line.strip(" \n\ufeff")
    if line.count(";") == 1:
        line = line.removesuffix(";")  # MATLAB ends a row like this.
    if line.startswith(("[", "(")):
        line = line.strip("[](), ")  # Python prints a box like this.
    if not re.search(r'[\s;"]', line):
        return line.split(",")
    words = line.split()
    if " " in line and not re.search(r",\s|\s,", line) and None not in map(parse_number, words):
        return words
    unquoted = re.sub(r'"[^"]*"', "", line)
    # Between semicolons or tabs, a field may hold a decimal comma. More commas than that are the delimiters.
    commas = max(unquoted.count(","), 1)
    marks = (mark for mark in ";\t" if 2 * unquoted.count(mark) >= commas and f",{mark}" not in unquoted)
    reader = csv.reader([line], delimiter=next(marks, "," if "," in unquoted else " "), skipinitialspace=True)
    try:
        return [field.strip() for field in next(reader)]
    except csv.Error:  # A field is over 128 kB long, and so is no value.
        return [line]


def parse_number(field: str) -> float | None:
    """Read a field as a number, with a decimal point or comma. NA and the like give NaN, other text None."""
    try:
        return float(field.translate(AS_PYTHON))
    except ValueError:
        return math.nan if field.lower() in NO_VALUE else None


def _holds_values(line: str) -> bool:
    """Tell whether a line is meant as a row. A mistyped first row must not be dropped as a title."""
    fields = list(filter(None, split_line(line)))
    numeric = [parse_number(field) is not None or bool(CELL_ERROR.fullmatch(field)) for field in fields]
    if not fields or all(numeric):
        return bool(fields)
    begins_as_row = numeric[0] and bool(re.search("[,;\t]", line))
    return begins_as_row or sum(numeric) >= 3 or bool(GARBLED.fullmatch(",".join(fields)))
