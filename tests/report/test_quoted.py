"""`report --figures`, and the marks of the main table."""

from pathlib import Path

import pytest
from stored_runs import report, run, source, store, table

from parttrack_cli.datasets.suites import Benchmark

HEADER = "tracker,benchmark,measure,value,source\n"
OUT = Path("parttrack-out")


@pytest.fixture
def quote(tmp_path, sketched, monkeypatch, cli):
    """Report with these rows. On "suite", the success rates are 1 for good, and 0.5 for poor."""
    monkeypatch.setattr("parttrack_cli.commands.report.cores", lambda: 1)
    store(tmp_path / OUT, [run("good", source("A")), run("poor", source("A"), 30)])

    def quote(text, *options, header=HEADER):
        Path("figures.csv").write_bytes((header + text).encode())
        return cli("report", "--figures", "figures.csv", *options)

    return quote


def main(suffix):
    return (OUT / f"benchmarks.{suffix}").read_text("utf-8")


def test_every_format_marks_a_quoted_figure_and_gives_its_source(quote):
    quote('good,TrackingNet,AUC,83.9,the server\nX_1,suite,SR,0.75,"Li & Wu, <b>2024"\n')
    found, page = table(OUT / "benchmarks.csv"), (OUT / "report.html").read_text("utf-8")
    assert [found["good"][f"TrackingNet_auc{end}"] for end in ("", "_quoted_from")] == ["0.839", "the server"]
    assert [row["suite_success_quoted_from"] for row in found.values()] == ["", "", "Li & Wu, <b>2024"]
    assert "| <ins>0.750ᵇ</ins> | – |" in main("md") and "ᵃ the server" in main("md")
    assert r"\underline{0.750}\rlap{\textsuperscript{b}}" in main("tex") and r"Li \& Wu" in main("tex")
    assert ">0.839ᵃ<" in page and "Li &amp; Wu, &lt;b&gt;2024" in page
    assert all("X_1" not in path.read_text("utf-8") for path in OUT.glob("sections/*/*.csv"))


def test_a_measured_figure_is_never_replaced(quote):
    result = quote("Ours,suite,SR,99,a paper\n", "--rename", "poor=Ours")
    assert "Ours has its success on suite already" in result.stderr
    assert table(OUT / "benchmarks.csv")["Ours"]["suite_success"] == "0.5" and "a paper" not in main("md")


@pytest.mark.parametrize(("size", "column"), [(1, "suite_auc"), (100, "OTB-100_auc")])
def test_a_quoted_figure_shares_columns_only_with_the_whole_benchmark(quote, monkeypatch, size, column):
    monkeypatch.setattr(
        "parttrack_cli.evaluation.section.benchmark_of", lambda *_: Benchmark("OTB-100", size)
    )
    quote("X,OTB2015,auc,0.7,a paper\n")
    assert table(OUT / "benchmarks.csv")["X"][column] == "0.7"


def test_later_reports_keep_them_until_their_copy_is_deleted(quote, tmp_path):
    quote("X,got10k-test,AO,73.1,the server\n")
    Path("figures.csv").unlink()
    report(tmp_path / OUT)
    assert "GOT-10k test: AO ↑" in main("md")
    assert quote("X,got10k-test,AO,731,the server\n").exit_code == 2
    assert "73.1" in (OUT / "quoted.csv").read_text()
    (OUT / "quoted.csv").unlink()
    report(tmp_path / OUT)
    assert "GOT" not in main("md")


def test_options_take_quoted_names_and_say_what_they_leave_out(quote):
    rows = (
        "X,GOT-10k,AO,0.731,p\nY,GOT-10k,AO,0.7,p\nX,VOT2018,R,0.15,p\nX,VOT2020,R,0.8,p\nX,lasot,auc,70,p\n"
    )
    sections = [f"--section={name}" for name in ("GOT-10k", "vot2018", "VOT2020", "suite")]
    result = quote(rows, "--tracker=X", "--tracker=good", "--rename=X=Z", "--percent", *sections)
    assert "leaves out 2 quoted figures" in result.stderr
    heading, _, first, _ = main("md").splitlines()[2:6]
    assert heading.startswith(
        "| Tracker | GOT-10k: AO ↑ | VOT2018: robustness ↓ | VOT2020: robustness ↑ | suite"
    )
    assert first.startswith("| Z | 73.1ᵃ | 0.150ᵃ | 80.0ᵃ | – |")


def test_the_best_and_second_best_go_by_the_printed_digits(quote):
    values = {"a": 0.7004, "b": 0.6996, "c": 0.6, "d": 0.6001, "e": 0.5}
    quote(
        "".join(
            f"{name},B,auc,{value},p\n{name},B,centre_error,{value * 10},p\n"
            for name, value in values.items()
        )
    )
    assert [line.split(" | ", 4)[4] for line in main("md").splitlines()[6:11]] == [
        *["**0.700ᵃ** | 7.0ᵃ |"] * 2,
        *["<ins>0.600ᵃ</ins> | <ins>6.0ᵃ</ins> |"] * 2,
        "0.500ᵃ | **5.0ᵃ** |",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffFigures\r\n\r\nSource;Tracker;Benchmark;Measure;Value;\r\n"
        "p, q, r, s;X;trackingnet;Success;0,9 %;\r\n;;;;\r\n",
        'tracker\tbenchmark\tmeasure\tvalue\tsource\nX\tTrackingNet\tAUC\t0.9%\t"p, q,\nr, s"\n',
        HEADER + 'X, TrackingNet, auc, 0.009, "p, q, r, s"\nX,TrackingNet,AUC (%),0.9,again\n',
    ],
)
def test_files_as_people_save_them(quote, text):
    assert quote(text, header="").exit_code == 0
    found = table(OUT / "benchmarks.csv")["X"]
    assert (found["TrackingNet_auc"], found["TrackingNet_auc_quoted_from"]) == ("0.009", "p, q, r, s")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("X,B,area,0.5,p", "line 2: no measure is called area"),
        ("X,B,auc,0.5,p\nX,b,AUC,0.6,q", "line 3: line 2 gives another value"),
        ("X,B,auc,50,p\nY,B,precision,0.9,p", "write % after each percentage"),
        ("X,B,auc,83,9,p", "too many fields"),
        ("X,otb100,Success,0.6,p", "write AUC or SR"),
        ("X,B,auc,101,p", "101 cannot be"),
        ("X,B,auc,nan,p", "nan cannot be"),
        ("X,B,fps,30%,p", "30% cannot be"),
        ('X,B,fps,"1,200",p', "decimals or thousands"),
        ("X,B,auc,0.5,", "the source is missing"),
        ("X", "the benchmark is missing"),
        ('X,B,auc,0.5,"p\nY,B,auc,0.5,q', "quotation mark"),
    ],
)
def test_a_row_that_could_be_misread_is_refused(quote, text, words):
    result = quote(text)
    assert result.exit_code == 2 and words in result.stderr and len(result.stderr.splitlines()) == 1
    assert not list(OUT.glob("*.csv"))


def test_latex_has_a_mark_for_every_source(quote):
    quote("".join(f"X{number},B,auc,0.5,paper {number}\n" for number in range(30)))
    assert main("tex").replace("–", "").replace("\xa0", "").isascii()
