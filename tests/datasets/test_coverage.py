import numpy as np
import pytest

from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.datasets.suites import benchmark_of, named_suites, tuned_on
from parttrack_cli.trackers.registry import TRACKERS


def annotation(key, data_set=""):
    return Annotation(*key.split("/"), np.ones((1, 4)), 0, "plain", data_set=data_set)


def test_a_part_of_a_benchmark_knows_the_size_of_the_whole():
    two = [annotation("otb/David"), annotation("disk-1a2b/Deer", "otb")]
    assert benchmark_of("selected", two) == ("OTB-100", 100)
    assert benchmark_of("otb2013-selected", two) == ("OTB-2013", 51)
    assert benchmark_of("x", [annotation(f"otb/{name}") for name in named_suites()["otb50"].names]) == (
        "OTB-50",
        50,
    )
    assert benchmark_of("x", [annotation("got10k/GOT-10k_Val_000001")]) == ("GOT-10k validation", 180)
    assert benchmark_of("otb100", [*two, annotation("mine/David")]) is None


@pytest.mark.parametrize(
    ("key", "trackers"),
    [
        ("tc128/David", "parttrack plus"),
        ("otb/Skater", "parttrack"),
        ("caviar/threemen", "parttrack plus"),
        ("wild/vot-ball", "plus"),
        ("uav20l/group1", "plus"),
        ("vot2018/matrix", "plus"),
        ("otb/Suv", "plus"),  # TLD's car
        ("vot2018/fish1", ""),  # not the earlier clip of that name
        ("otb/Deer", ""),
        ("mine/david", ""),
    ],
)
def test_other_cuts_of_tuned_footage_count(key, trackers):
    assert [
        name for name in ("parttrack", "plus", "mil") if tuned_on(name, annotation(key))
    ] == trackers.split()


def test_every_variant_of_the_papers_tracker_was_tuned_on_the_thirteen_and_otb_dev():
    keys = [copy.path for copies in named_suites()["paper"].aliases.values() for copy in copies]
    keys += [f"otb/{name}" for name in named_suites()["otb-dev"].names]
    for tracker in (name for name in TRACKERS if name.startswith("parttrack")):
        assert [key for key in keys if not tuned_on(tracker, annotation(key))] == []
