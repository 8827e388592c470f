import pickle
import re
import sys
from pathlib import Path

import cv2
import dataset_trees as trees
import msgspec
import numpy as np
import pytest
from dataset_trees import text
from numpy.testing import assert_array_equal
from platformdirs import user_cache_path

from parttrack_cli.datasets.catalog import (
    DataRoot,
    MissingSequence,
    find_sequence,
    load_suite,
    read_truth,
    states,
)
from parttrack_cli.datasets.lookup import Lookup
from parttrack_cli.datasets.suites import NamedSuite, aliases, canonical_name, known_target, named_suites
from parttrack_cli.errors import InputError

THIRTEEN = "faceocc1 faceocc2 threemen fskater dollar david trellis board sylvester girl coke tiger1 tiger2"
STAND_INS = "FaceOcc1 FaceOcc2 Skater Coupon David Trellis Board Sylvester Girl Coke Tiger1 Tiger2"


@pytest.fixture
def root():
    return DataRoot()


def test_the_root_comes_from_the_option_the_environment_or_the_users_data_folder(monkeypatch, tmp_path):
    assert (DataRoot().path, DataRoot().offline) == (tmp_path / "data-root", True)
    monkeypatch.setenv("PARTTRACK_OFFLINE", "0")
    assert (DataRoot(Path("here")).path, DataRoot().offline) == (tmp_path / "here", False)
    monkeypatch.delenv("PARTTRACK_DATA")
    assert "parttrack" in DataRoot().path.parts
    assert not DataRoot().path.is_relative_to(user_cache_path("parttrack"))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems place these folders by other means")
@pytest.mark.parametrize(
    ("old", "new", "used", "said"),
    [
        ("fingerprints/a", ".hidden/a", "data", ""),
        ("mine/a", ".hidden/a", "cache", "is read for now.*Move mine to .*data/parttrack"),
        ("mine/a", "otb/b", "data", "cache/parttrack, is no longer read. Move mine"),
    ],
)
def test_data_in_the_old_root_is_used_or_named(cli, monkeypatch, tmp_path, old, new, used, said):
    monkeypatch.delenv("PARTTRACK_DATA")
    for kind, place in (("cache", old), ("data", new)):
        monkeypatch.setenv(f"XDG_{kind.upper()}_HOME", str(tmp_path / kind))
        trees.plain(tmp_path / kind / "parttrack" / place)
    result = cli("list")
    assert f"Data root: {tmp_path / used / 'parttrack'}" in result.stdout
    assert re.search(said, result.stderr) if said else not result.stderr


def test_otb_alone_gives_twelve_stand_ins(root):
    for name in STAND_INS.split():
        trees.otb(root.path / "otb" / name)
    suite = load_suite("paper", root)
    assert [sequence.alias for sequence in suite.sequences] == THIRTEEN.replace("threemen ", "").split()
    assert all(sequence.stand_in and sequence.annotation.rules == "paper" for sequence in suite.sequences)
    assert [sequence.scale for sequence in suite.sequences[-4:]] == [2.5, 0.5, 0.5, 0.5]
    assert list(suite.missing) == ["threemen"]


def test_the_first_choice_wins_and_has_its_own_key(root):
    trees.otb(root.path / "otb/David")
    trees.miltrack(root.path / "miltrack/david")
    david = find_sequence("david", root)
    assert (david.annotation.id, david.stand_in) == ("miltrack/david", False)
    assert david.id != find_sequence("otb/David", root).id


@pytest.mark.parametrize("place", ["threemen", "mine/threemen", "otb/threemen"])
@pytest.mark.parametrize("build", [trees.plain, trees.otb, trees.miltrack])
def test_the_users_own_threemen_comes_first(root, place, build):
    trees.plain(root.path / "caviar/threemen")
    build(root.path / place)
    (own,) = load_suite("paper", root).sequences
    assert (own.id, own.stand_in, own.annotation.truth[0, 2]) == ("paper/threemen", False, 8)
    copies = Lookup(root, "sequence").copies_of("threemen")
    assert [copy.load().stand_in for copy in copies if copy.target] == [False, True]


def test_two_stand_ins_have_fixed_boxes_only_under_the_papers_names(root):
    text(trees.plain(root.path / "caviar/threemen", 2) / "groundtruth.txt", "100,100,20,40\n0,0,0,0\n")
    trees.otb(root.path / "otb/Skater", 2)
    expected = [[[85, 50, 50, 140], [0, 0, 0, 0]], [[123, 52, 61, 158], [-25.5, -73.5, 61, 158]]]
    assert [one.annotation.truth.tolist() for one in load_suite("paper", root).sequences] == expected
    assert [one.truth.tolist() for one in read_truth("paper", root)] == expected
    tight = find_sequence("caviar/threemen", root)
    assert (tight.stand_in, tight.annotation.truth[0].tolist()) == (False, [100, 100, 20, 40])


def test_any_suite_may_have_aliases_and_stand_ins(root, monkeypatch):
    deer = [{"path": "zoo/stag"}, {"path": "otb/Deer", "stand_in": True, "scale": 2.0}]
    table = {"title": "Zoo", "rules": "plain", "aliases": {"deer": deer, "fox": [{"path": "zoo/fox"}]}}
    animals = msgspec.convert(table, NamedSuite)
    for alias in animals.aliases:
        monkeypatch.setitem(aliases(), alias, animals)
    monkeypatch.setitem(named_suites(), "animals", animals)
    trees.otb(root.path / "otb/Deer")
    suite = load_suite("animals", root)
    (found,) = suite.sequences
    assert (found.alias, found.stand_in, found.scale, found.annotation.rules) == ("deer", True, 2, "plain")
    assert "put zoo/fox in" in suite.missing["fox"]


def test_a_missing_sequence_says_what_to_get_and_where_to_put_it(root):
    for name, address, place in (
        ("david", "david.zip", "miltrack/david"),
        ("otb/jogging2", "Jogging.zip", "otb/Jogging"),
    ):
        with pytest.raises(MissingSequence) as caught:
            find_sequence(name, root)
        assert f"{address} and unpack it as {root.path / place}" in str(caught.value)
    with pytest.raises(MissingSequence, match="got-10k"):
        load_suite("got10k", root)
    assert not root.path.exists()


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("David", "david or otb/David"),
        ("otb/Crosing", "otb/Crossing"),
        ("", "parttrack list"),
        ("x" * 999, "list"),
    ],
    ids=lambda value: value[:12],
)
def test_an_unknown_sequence_gets_a_hint(root, name, hint):
    root.path.mkdir()
    with pytest.raises(InputError, match=f"no sequence or folder.*{hint}"):
        find_sequence(name, root)


def test_unknown_suites_and_members_get_a_hint(root):
    with pytest.raises(InputError, match="did you mean otb100"):
        load_suite("otb1000", root)
    with pytest.raises(InputError, match="paper has no sequence davd; did you mean david"):
        load_suite("paper", root, only=["davd"])


def test_the_suites_have_their_published_sizes(root):
    sizes = {"paper": 13, "OTB-2013": 51, "TB50": 50, "otb2015": 100, "otb-dev": 24, "lasot": 280}
    sizes |= {"uav123": 123, "uav20l": 20, "uav123_10fps": 123, "dtb70": 70, "TColor128": 129, "nfs": 100}
    sizes |= {"lasot-ext": 150}
    assert {name: len(load_suite(name, root).missing) for name in sizes} == sizes
    assert sum(known_target("otb", name).rows for name in load_suite("otb100", root).missing) == 59040
    assert list(named_suites())[:2] == ["paper", "otb2013"]


@pytest.mark.parametrize("remains", ["img/0001.jpg", "groundtruth_rect.txt"])
def test_the_remains_of_a_member_are_not_taken_for_its_absence(root, remains):
    text(root.path / "otb/Coke" / remains, "")
    for name in ("otb100", "paper"):
        with pytest.raises(InputError, match="Coke") as caught:
            load_suite(name, root)
        assert not isinstance(caught.value, MissingSequence)


def test_folders_of_one_name_are_different_sequences(root, tmp_path):
    a, b = (find_sequence(str(trees.otb(tmp_path / parent / "clips/Crossing")), root) for parent in "ab")
    assert len({a.id, b.id, "otb/Crossing"}) == 3
    assert find_sequence("a/../a/clips/Crossing/", root).id == load_suite("a", root).sequences[0].id == a.id
    assert find_sequence(a.address, root).id == a.id


def test_a_folder_in_the_root_is_its_set_and_name(root, tmp_path):
    folder = trees.otb(tmp_path / "disk/OTB100/Crossing")
    root.path.mkdir()
    (root.path / "otb").symlink_to(folder.parent)
    for name in (str(folder), str(root.path / "otb/Crossing"), "otb/crossing"):
        sequence = find_sequence(name, root)
        assert sequence.id == sequence.address == "otb/Crossing"


def test_states_show_what_is_there(root):
    trees.miltrack(root.path / "miltrack/david")
    trees.otb(root.path / "otb/Coke")
    (trees.otb(root.path / "otb/Girl") / "img/0002.png").unlink()
    found = {name: (state, source) for name, state, source in states(root)}
    assert list(found) == ["demo", *THIRTEEN.split(), "miltrack", "otb"]
    assert found["david"] == ("ready", "miltrack/david")
    assert found["coke"] == ("stand-in", "otb/Coke")
    assert found["board"] == ("downloadable", "otb/Board")
    assert (found["threemen"][0], found["girl"][0]) == ("downloadable", "broken")


def test_name_keys_join_spellings_and_nothing_else():
    assert len({canonical_name(name) for name in ("Jogging.1", "Jogging-1", "jogging1", "JOGGING_1")}) == 1
    assert len({canonical_name(name) for name in ("Human4", "Human4-2", "Human4_2", "human4.2")}) == 1
    assert (
        len({canonical_name(name) for name in ("car1_1", "car11", "Skating2-1", "Skating2-2", "Skating1")})
        == 5
    )


def test_the_pixel_fingerprint_ignores_the_encoder(root, tmp_path):
    before = find_sequence(str(trees.plain(tmp_path / "clip")), root)
    files, pixels = before.fingerprint(), before.pixel_fingerprint()
    path = tmp_path / "clip/0002.png"
    cv2.imwrite(str(path), trees.picture(2)[..., 0], [cv2.IMWRITE_PNG_COMPRESSION, 9])
    assert (before.fingerprint() == files, before.pixel_fingerprint() == pixels) == (False, True)
    trees.save(path, trees.picture(3))
    assert before.pixel_fingerprint() != pixels


def test_the_demo_is_the_same_everywhere(root):
    demo = pickle.loads(pickle.dumps(find_sequence("demo", root)))
    assert (len(demo.frames), next(demo.read()).shape) == (150, (240, 320, 3))
    assert demo.pixel_fingerprint() == "700284192c8c54d2"


def test_the_demos_truth_is_exact_and_its_target_is_partly_hidden(root):
    demo = find_sequence("demo", root)
    frames = list(demo.read())
    shares = []
    for index in range(0, 150, 5):
        x, y, w, h = demo.annotation.truth[index].astype(int)
        # The median of frames that are far apart is the scene without the balloon.
        moved = (frames[index] != np.sort(frames[::21][:7], axis=0)[3]).any(axis=2)
        shares.append(moved[y : y + h, x : x + w].mean())
        if index == 0:
            assert_array_equal(cv2.boundingRect(moved.astype(np.uint8)), [x, y, w, h])
    assert 0.4 < min(shares) / max(shares) < 0.8
