import dataset_trees as trees

from parttrack_cli.datasets.catalog import DataRoot


def test_sound_data_passes(cli, tmp_path):
    trees.plain(tmp_path / "mine/a")
    trees.vot(tmp_path / "mine/b")
    trees.miltrack(DataRoot().path / "miltrack/david")
    result = cli("data", "check", "mine", "mine/a", "david", "miltrack/david")
    assert (result.exit_code, result.stdout) == (0, "5 sound, 0 faulty, 0 missing\n")


def test_every_fault_is_reported(cli, tmp_path):
    for name in "abcde":
        trees.plain(tmp_path / "mine" / name)
    for name in ("a/0001.png", "a/0003.png", "b/0004.png"):
        trees.text(tmp_path / "mine" / name, "junk")
    (tmp_path / "mine/b/0002.png").unlink()
    trees.text(tmp_path / "mine/c/groundtruth.txt", trees.rows(5))
    trees.text(tmp_path / "mine/d/groundtruth.txt", trees.rows(1) + "500,500,9,9\n" * 3)
    result = cli("data", "check", "--suite", "mine")
    faults = ["0001.png", "0003.png", "frame 2 is missing", "0004.png", "5 boxes", "3 of 4 boxes lie outside"]
    for line, name, fault in zip(result.stdout.splitlines(), "aabbcd", faults, strict=True):
        assert line.startswith(f"{name}: ")
        assert fault in line
    assert (result.exit_code, result.stderr) == (1, "Error: 1 sound, 4 faulty, 0 missing\n")


def test_a_shortened_benchmark_sequence_is_a_fault(cli):
    trees.otb(DataRoot().path / "otb/Deer")
    result = cli("data", "check", "otb/Deer")
    assert (result.exit_code, result.stdout) == (
        1,
        "Deer: the annotation has 4 boxes, where the benchmark's has 71\n",
    )


def test_absent_members_fail_a_benchmark_but_not_the_papers_suite(cli):
    assert cli("data", "check").exit_code == 1  # nothing was checked
    trees.otb(DataRoot().path / "otb/Deer", 71)
    trees.miltrack(DataRoot().path / "miltrack/david")
    assert cli("data", "check").exit_code == 0
    assert "49 missing" in cli("data", "check", "otb50").stderr
    assert cli("data", "check", "nonesuch").exit_code == 2
