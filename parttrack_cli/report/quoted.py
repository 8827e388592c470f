"""Reads the figures of `report --figures`, which only a benchmark's server or another paper can give."""

import csv
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from parttrack_cli import config
from parttrack_cli.datasets.boxes.delimited import Delimited, parse_number
from parttrack_cli.datasets.suites import Benchmark, data_sets, named_suites, suite_called
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.metrics.rules import RULES, Rules, measure_name, under_protocol
from parttrack_cli.evaluation.results import MEASURES
from parttrack_cli.evaluation.section import Section

KEPT = "quoted.csv"  # The output folder's copy of the file, which every later report reads.
COLUMNS = ("tracker", "benchmark", "measure", "value", "source")
QUOTABLE = [*(measure for measure in MEASURES if not measure.endswith("_sd")), "fps"]
HEADINGS = config.shipped("report/measures")["headings"]


class Mean(NamedTuple):
    """A figure in the main table: one tracker's mean of one measure on one benchmark."""

    tracker: str
    benchmark: str  # The title of a section, or of a benchmark that has only quoted figures.
    measure: str
    value: float  # A share is a fraction.
    source: str  # Where it is quoted from. This is empty if it was measured here.
    rules: Rules


def is_share(measure: str, rules: Rules) -> bool:
    """Tell whether a measure runs from 0 to 1, and so may be given in percent."""
    return measure not in ("fps", "threshold") and not rules.lower_is_better(measure)


def read(file: Delimited, sections: list[Section]) -> list[Mean]:
    """Read a file of quoted figures. Any row that could be misread raises InputError, with its line."""
    spellings: dict[str, str] = {}  # A benchmark goes by its first spelling in the file.
    found: dict[tuple[str, ...], tuple[int, Mean]] = {}
    # The lines of scores that have no % sign, by their benchmark and by whether they were read as fractions.
    unmarked: dict[tuple[str, bool], int] = {}
    for line, row in _rows(file):
        row["benchmark"] = spellings.setdefault(_bare(row["benchmark"]), row["benchmark"])
        try:
            figure = _mean_of(row, sections)
        except InputError as error:
            raise file.error(line, str(error)) from None
        has_sign = "%" in row["value"] + row["measure"]
        if is_share(figure.measure, figure.rules) and figure.value and not has_sign:
            is_fraction = figure.value == parse_number(row["value"])
            unmarked[figure.benchmark, is_fraction] = line
            if other := unmarked.get((figure.benchmark, not is_fraction)):
                cause = f"this line and line {other} mix percentages with fractions, or one is below 1%"
                raise file.error(line, f"{cause}; write % after each percentage for {row['benchmark']}")
        other, earlier = found.setdefault(figure[:3], (line, figure))
        if abs(earlier.value - figure.value) > 1e-9:
            raise file.error(line, f"line {other} gives another value for the same figure")
    return [figure for _, figure in found.values()]


def _rows(file: Delimited) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's line and its fields by column. Sources are prose, so the header sets the delimiter."""
    lines, header = [text for _, text in file.lines()], list[str]()
    first = next((text for text in lines if all(column in text.lower() for column in COLUMNS)), "")
    reader = csv.reader(lines, delimiter=max(",;\t|", key=first.count), skipinitialspace=True, strict=True)
    try:
        for fields in reader:
            line, texts = reader.line_num, [" ".join(field.split()) for field in fields]
            if all(list(map(str.lower, texts)).count(column) == 1 for column in COLUMNS):
                header = list(map(str.lower, texts))
            elif header and any(texts) and not texts[0].startswith("#"):
                if any(texts[len(header) :]):
                    raise file.error(line, "too many fields; put any that holds a comma in double quotes")
                yield line, dict.fromkeys(COLUMNS, "") | dict(zip(header, texts, strict=False))
    except csv.Error as error:
        raise file.error(reader.line_num, f"a quotation mark is out of place ({error})") from None
    if not header:
        raise InputError(f"{file.path}: a header must name each of {', '.join(COLUMNS)} once")


def _mean_of(row: dict[str, str], sections: list[Section]) -> Mean:
    if missing := [column for column in COLUMNS if not row[column]]:
        raise InputError(f"the {missing[0]} is missing")
    if "\N{REPLACEMENT CHARACTER}" in "".join(row.values()):
        raise InputError("not UTF-8 text; save the file as UTF-8 CSV")
    measure = _measures().get(_bare(row["measure"]))
    if not measure:
        raise InputError(f"no measure is called {row['measure']}; choose from {', '.join(QUOTABLE)}")
    benchmark, rules = _benchmark_of(row["benchmark"], measure, sections)
    if _bare(row["measure"]) == "success" and rules.headline[0] == "auc":
        if "success" in rules.headline:
            raise InputError(f"on {benchmark}, papers say success for two measures; write AUC or SR")
        measure = "auc"  # That is what LaSOT and TrackingNet call success.
    value = _value(row["value"], is_share(measure, rules), "%" in row["value"] + row["measure"])
    return Mean(row["tracker"], benchmark, measure, value, row["source"], rules)


def _value(text: str, is_a_share: bool, has_sign: bool) -> float:
    """Read a number. A share is a percentage if it has a % sign or is above 1."""
    value = parse_number(text.removesuffix("%"))
    if value is None or not 0 <= value <= (100 if is_a_share else 1e9) or (has_sign and not is_a_share):
        raise InputError(f"{text} cannot be a value of this measure")
    if not is_a_share and re.fullmatch(r"[1-9]\d*,\d{3}", text):
        raise InputError(f"{text} could have decimals or thousands; write it without the comma")
    return value / 100 if is_a_share and (has_sign or value > 1) else value


def _benchmark_of(name: str, measure: str, sections: list[Section]) -> tuple[str, Rules]:
    """Place a figure beside a section that it may be compared with, or else under its benchmark's title."""
    key, by_title = suite_called(name), {section.title: section for section in sections}
    if name in by_title and not key:
        return name, by_title[name].rules
    protocol = "ope"
    if measure in ("eao", "accuracy", "robustness", "failures"):  # VOT has had anchors since 2020.
        protocol = "reset" if re.match(r"vot(st)?(20)?1\d", _bare(name)) else "anchors"
    data_set = named_suites()[key].set if key else ""
    official, title = (data_sets()[data_set].rules or data_set) if key else "plain", benchmark_title(name)
    for section in sorted(sections, key=lambda section: section.name != key):
        is_whole = section.benchmark == Benchmark(title, len(section.ids))
        is_official = (section.experiment.rules, section.protocol) == (official, protocol)
        if is_whole and is_official and not section.experiment.name.endswith("-from-box"):
            return section.title, section.rules
    return f"{title} (whole)" if title in by_title else title, under_protocol(official, protocol)


def benchmark_title(name: str) -> str:
    """Return a suite's title for any of its spellings. Any other name stays as it is.

    So does a data set's, since GOT-10k may mean either split, and DAVIS 2017 its joint protocol.
    """
    key = suite_called(name)
    if not key:
        return name
    suite = named_suites()[key]
    return name if name != key and _bare(name) == suite.set != _bare(suite.title) else suite.title


def _bare(text: str) -> str:
    """Keep only the letters and digits, so that all spellings of a name are equal."""
    return re.sub(r"[\W_]", "", text.lower())


@cache
def _measures() -> dict[str, str]:
    """Map every `_bare` spelling of a measure to its key."""
    found, others = dict[str, str](), config.shipped("report/measures")["spellings"]
    for measure in QUOTABLE:
        names = {measure_name(measure, rules) for rules in RULES.values()}
        spellings = [measure, *names, *(HEADINGS.get(name, name) for name in names), *others.get(measure, ())]
        found |= dict.fromkeys(map(_bare, spellings), measure)
    return found
