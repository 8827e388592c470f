import random
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from parttrack_cli._ext.tables import plain_table
from parttrack_cli.datasets.boxes import delimited
from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.datasets.boxes.reader import format_boxes, read_boxes, read_header
from parttrack_cli.errors import InputError

CLEAN = "10,20,30.5,40\n-1,21,31,41\n"
BOXES = [[10, 20, 30.5, 40], [-1, 21, 31, 41]]


@pytest.fixture
def read(tmp_path):
    def from_text(content):
        path = tmp_path / "boxes.txt"
        path.unlink(missing_ok=True)  # much quicker than overwriting
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_boxes(Delimited(path))

    return from_text


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.strip(),
        *(CLEAN.replace(",", separator) for separator in ("\t", " ", ";", ", ", " , ", "   ", "; ", ",\t")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", ",\n", " \n", "\t\n")),
        "10\t20\t30.5\t40\n-1 21 31 41\n",
        "\ufeff" + CLEAN,
        CLEAN + "\n \n,,,\n",
        "\n" + CLEAN,
        "x,y,w,h\n" + CLEAN,
        '\ufeff"Left (px)","Top (px)","Width","Height"\r\n' + CLEAN,
        "col1,col2,col3,col4\n" + CLEAN,
        "Run 2 of my tracker\n2026-01-31 12:30:05\n\nx,y,w,h\n" + CLEAN,
        "Boxes of my tracker\n" + CLEAN,
        "Boxes of my tracker\n" + CLEAN.replace(",", " "),
        "# format: x y w h\n" + CLEAN,
        "Données\n".encode("cp1252") + CLEAN.encode(),
        "sep=;\n10;20;30,5;40\n-1;21;31;41\n",
        "10\t20\t30,5\t40\n-1\t21\t31\t41\n",
        "10,000;20,000;30,500;40,000\n-1,000;21,000;31,000;41,000\n",
        '"10","20","30,5","40"\n"-1","21","31","41"\n',
        "1.0e+01 2.0e+01 3.05e+01 4.0e+01\n-1.0e+00 2.1e+01 3.1e+01 4.1e+01\n",
        "010,+20,30.50,40.\n\N{MINUS SIGN}1,21,31,41\n",
        "[10, 20, 30.5, 40]\n(-1, 21, 31, 41)\n",
        ",x,y,w,h\n,10,20,30.5,40\n,-1,21,31,41\n",
        ",x,y,w,h\n0,10,20,30.5,40\n1,-1,21,31,41\n",
        "y x h w\n20 10 40 30.5\n21 -1 41 31\n",
        "frame x y w h score\n1 10 20 30.5 40 0.5\n2 -1 21 31 41 0.5\n",
        "id,x,y,w,h,score\n1,10,20,30.5,40,\n1,-1,21,31,41,\n",
        "10 20 30.5 40;\n-1 21 31 41;\n",
        "y,x,h,w\n20,10,40,30.5\n21,-1,41,31\n",
        "x1,y1,x2,y2\n10,20,40.5,60\n-1,21,30,62\n",
        "y min,x min,y max,x max\n20,10,60,40.5\n21,-1,62,30\n",
        "x0,y0,x1,y1\n10,20,40.5,60\n-1,21,30,62\n",
        "% ymin xmin ymax xmax\n20,10,60,40.5\n21,-1,62,30\n",
        "cx,cy,w,h\n25.25,40,30.5,40\n14.5,41.5,31,41\n",
        "frame,time,object,x,y,w,h,confidence,lost\n0,0,1,10,20,30.5,40,,false\n1,0.04,1,-1,21,31,41,0.9,true\n",
        "x,y,w,h,note\n10,20,30.5,40,\n-1,21,31,41,blurred\n",
    ],
)
def test_files_as_people_save_them_give_the_clean_boxes(read, content):
    assert_array_equal(read(content), BOXES)


@pytest.mark.parametrize("row", ["NaN,NaN,NaN,NaN", "nan nan nan nan", "NA;NA;NA;NA", "#N/A,#N/A,#N/A,#N/A"])
@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_nan_row_keeps_its_place(read, row, place):
    lines = CLEAN.splitlines()
    lines.insert(place, row)
    assert_array_equal(read("\n".join(lines)), np.insert(BOXES, place, np.nan, axis=0))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no boxes"),
        ("x,y,w,h\n", "holds no boxes"),
        ("1,2,3,4\n\n5,6,7,8\n", "line 2: an empty row"),
        ("1,2,3,4\n,,,\n5,6,7,8\n", "line 2: an empty row"),
        ("1,2,3,4\n5,6,7\n8,9,10,11,12\n", "line 2: line 1 has 4 values, and this 3"),
        ("1,2,3,4\n5,,7,8\n", "line 2: a value is missing"),
        ("1\t2\t3\t4\n5\t\t7\t8\n", "line 2: "),
        ("1,2,3,4\n5,6,inf,8\n", "line 2: 'inf' is not a finite"),
        ("1,2,3,4\n5,6,1e999,8\n", "line 2: '1e999' is not a finite"),
        ("l0,20,30,40\n" + CLEAN, "line 1: 'l0'"),
        ("10px,20px,30px,40px\n" + CLEAN, "line 1: '10px'"),
        ("#DIV/0!,20,30,40\n" + CLEAN, "line 1: '#DIV/0!'"),
        ("#REF!,#REF!,#REF!,#REF!\n" + CLEAN, "line 1: '#REF!'"),
        ("1\n" + CLEAN, "line 1: 1 value, where a box has 4"),
        ("x1,y1,x2,y2,x3,y3,x4,y4\n0,0,5,0,5,5,0,5\n", "line 2: 8 values"),
        ("x1,x2,x3,x4,y1,y2,y3,y4\n0,5,5,0,0,0,5,5\n", "line 1: cannot match the header"),
        ("1,10,20,30,40\n", "line 1: 5 values.*header"),
        ("10,5,20,5,30,5,40,5\n", "line 1: 8 values.*decimal commas"),
        ("1,234;20;30;40\n", "line 1: 1,234 could have decimals or thousands"),
        ("10,5;20;30;40\n1.200;20;30;40\n", "line 2: 1.200 could have"),
        ("# boxes are x1, y1, x2, y2\n" + CLEAN, "line 1: cannot match the header"),
        ("id,x,y,w,h,score\n1,2,3,4,5\n", "line 2: 5 values, where the header names 6"),
        ("oben,links,hoch,breit\n" + CLEAN, "line 1: cannot match the header"),
        ("x y breite höhe\n1 2 3 4\n", "line 1: cannot match the header"),
        ("x,y,w,h,score\n1,2,3,4,1\n1,3,4,1\n", "line 3: line 2 has 5 values, and this 4"),
        ("upper edge,near edge,size 1,size 2\n" + CLEAN, "line 1: cannot match the header"),
        ("x,y,a,b\n" + CLEAN, "line 1: cannot match the header"),
        ("frame,x,y,w,h\n1,1,2,3,4\n3,1,2,3,4\n", "line 3: frame 3 follows frame 1"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        pytest.param("1," * 6000, "line 1: 6001 values", id="long line"),
    ],
)
def test_an_unclear_file_is_refused_with_its_line_and_cause(read, content, message):
    with pytest.raises(InputError, match=f"boxes.txt.*{message}"):
        read(content)


def test_a_file_past_the_size_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_BYTES", 100_000)
    assert len(read(CLEAN * 3000)) == 6000
    with pytest.raises(InputError, match="past the limit"):
        read(CLEAN * 9000)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.txt: No such file"):
        read_boxes(Delimited(tmp_path / "gone.txt"))


def test_written_boxes_are_short_and_read_back(read):
    assert format_boxes(np.array([[100, -1e-9, 0.12345678, np.nan]])) == "100,0,0.1235,nan\n"
    boxes = np.random.default_rng(0).uniform(-500, 5000, (200, 4)).round(4)
    assert_array_equal(read(format_boxes(boxes)), boxes)
    assert read(CLEAN).flags.writeable


def test_a_damaged_row_is_never_dropped_and_both_paths_agree(read):
    rng = random.Random(0)
    accepted = 0
    for _ in range(1500):
        lines = ["11,12.5,13,14", "21,22,23,24", "31,32,33,34"]
        row = rng.randrange(3)
        place = rng.randrange(len(lines[row]))
        lines[row] = lines[row][:place] + rng.choice(["", *'019.,;-+e \t"#x[é']) + lines[row][place + 1 :]
        try:
            boxes = read("\n".join(lines))
        except InputError as error:
            assert "line" in str(error)
            continue
        accepted += 1
        assert boxes.shape == (3, 4), lines
        assert_array_equal(boxes, read("\n".join([*lines, ",,,"])))  # an empty row forces the slow path
    assert accepted > 200


def test_random_text_gives_boxes_or_one_line(read):
    rng = random.Random(1)
    pieces = [*"12.,,,;\t \n\n\r\"'#-e[\x1c\xa0", "nan", "x", "y", "w", "h", "frame,", "1,2,3,4\n", "1e308"]
    for _ in range(2000):
        try:
            assert read("".join(rng.choices(pieces, k=rng.randrange(1, 16)))).shape[1] == 4
        except InputError as error:
            assert "\n" not in str(error)


def test_published_files_read_as_numpy_reads_them(real):
    for path in sorted((real("published/otb100-boxes") / "published/otb100-boxes/ECO-HC").iterdir()):
        assert_array_equal(read_boxes(Delimited(path)), np.loadtxt(path, delimiter=","))


def plain_table_twin(data):
    lines = data.decode("ascii", "replace").rstrip().split("\n")
    try:
        table = np.loadtxt(lines, delimiter="," if "," in lines[0] else None, comments=None, ndmin=2)
    except ValueError:
        return None
    # loadtxt skips empty lines and reads infinities, which must both be refused.
    return table if len(table) == len(lines) and not np.isinf(table).any() else None


@pytest.mark.filterwarnings("ignore:loadtxt")
def test_the_kernel_reads_the_bits_that_numpy_reads_and_refuses_what_it_refuses():
    rng, read = np.random.default_rng(0), 0
    odd = [
        "nan",
        "-NaN",
        "inf",
        "1e999",
        "+1",
        "-0",
        ".5",
        "5.",
        ".",
        "-",
        "",
        "1.2.3",
        "1e",
        "1E-3",
        "1 2",
        "1_0",
    ]
    odd += ["1-2", "\0", "0x1", "9007199254740993", "0." + "0" * 30 + "1", "\N{MINUS SIGN}1", "1,", "\n"]

    def word():
        return (
            odd[rng.integers(len(odd))]
            if rng.random() < 0.06
            else f"{rng.normal(0, 300):.{rng.integers(19)}f}"
        )

    for _ in range(3000):
        between, end = rng.choice([",", " , ", " ", "\t", "  "]), rng.choice(["\n", "\r\n", " \n"])
        rows, columns = rng.integers(1, 5, 2)
        data = "".join(between.join(word() for _ in range(columns)) + end for _ in range(rows)).encode()
        ours, twin = plain_table(data), plain_table_twin(data)
        assert (ours is None) == (twin is None), data
        if ours is not None:
            assert (ours.shape, ours.tobytes()) == (twin.shape, twin.tobytes()), data
            read += 1
    assert read > 1500


def test_rows_that_name_their_frames_may_have_text_gaps_and_comments():
    content = 'My keys\nFrame;ID;x1;y1;x2;y2;class\n5;my car\n\n# later\n7;"a; b";1,5;2;3;4;red, big\n'
    file = Delimited(Path("keys.csv"), content.encode())
    assert file.rows(numbered=True) == [
        (3, ["5", "my car"]),
        (6, ["7", "a; b", "1,5", "2", "3", "4", "red, big"]),
    ]
    assert read_header(file) == (["frame", "object", "x", "y", "x2", "y2", "label"], ("x", "y", "x2", "y2"))
