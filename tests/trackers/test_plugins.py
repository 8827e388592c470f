import inspect
import pickle
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent

import msgspec
import numpy as np
import pytest
from square_clips import FINDER, square_box, square_frames, track_all

from parttrack_cli import Estimate, InputError, TrackerPlus_create, create
from parttrack_cli.errors import RunError
from parttrack_cli.trackers import code_hash, registry
from parttrack_cli.trackers.names import label

TRUTH = [square_box(index) for index in range(1, 12)]
HEAD = FINDER + "from parttrack_cli import Box, Estimate, Tracker\n"
HEAD += "def red(frame): return (frame[..., 2] > 160) & (frame[..., 0] < 100)\n"
PARAMETERS = "from argparse import Namespace\ndef parameters({}): return Namespace({})"


@pytest.fixture(autouse=True)
def own_imports(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        if name == "lib" or name.startswith("lib.") or str(tmp_path) in str(vars(module).get("__file__")):
            del sys.modules[name]


def save(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(dedent(text))


def plugin(text, **settings):
    save("mine.py", HEAD + dedent(text))
    return create("mine.py:Mine", **settings)


def answering(answer):
    return plugin(f"class Mine(Finder):\n    def update(self, frame):\n        return {answer}")


def red(frame):
    return (frame[..., 2] > 160) & (frame[..., 0] < 100)


def found(tracker):
    return [estimate.box for estimate in track_all(tracker, square_frames())]


@pytest.mark.parametrize(
    "answer",
    [
        "find(frame)",
        "np.float32([find(frame)])",
        "True, list(find(frame))",
        "np.True_, find(frame)",
        "Estimate(find(frame), 0.5)",
        "{'bbox': find(frame)}",
    ],
)
def test_answers(answer):
    assert found(answering(answer)) == TRUTH


def test_failure_in_opencvs_way_is_a_loss():
    estimate = track_all(answering("False, None"), square_frames(2))[0]
    assert (estimate.box, estimate.confidence, estimate.lost) == (square_box(0), 0, True)


@pytest.mark.parametrize(
    "answer",
    [
        "None",
        "1, 2, 3",
        "'1234'",
        "np.zeros(50)",
        "1, 2, 3, np.nan",
        "True, (1, 2, np.inf, 4)",
        "0.3, (1, 2, 3, 4)",
        "{'rectangle': [1, 2, 3, 4]}",
        "(1, 2, 3, 4), np.nan",
        "(1, 2), (3, 4)",
        "iter(int, 1)",
        "Estimate((1, 2, 3, 4), parts=iter(lambda: (1, 2, 3, 4), 0))",
        "Estimate((1, 2, 3, 4), 7)",
    ],
)
def test_malformed_answers(answer):
    with pytest.raises(RunError, match=r"^Mine.update gave [^\n]*$"):
        found(answering(answer))


@pytest.mark.parametrize(
    "body",
    [
        "def _start(self, frame, box): pass\n    def _step(self, frame): return Estimate(Box(*find(frame)))",
        "def init(self, frame, box): pass\n    def update(self, frame): return find(frame)",
    ],
)
@pytest.mark.parametrize("constructor", ["", "def __init__(self): pass"])
def test_subclasses_of_tracker(body, constructor):
    tracker = plugin(f"class Mine(Tracker):\n    {constructor}\n    {body}", seed=3)
    assert found(tracker) == TRUTH
    assert tracker.inner.seed == 3
    assert msgspec.to_builtins(tracker.settings) == {}


def test_subclass_of_one_of_ours_inherits_its_preset():
    text = "from parttrack_cli.trackers.parttrack.tracker import PartTracker\nclass Mine(PartTracker): pass"
    ours, theirs = create("parttrack", search_radius=9), plugin(text, search_radius=9)
    assert theirs.settings == ours.settings
    assert found(theirs) == found(ours)


@pytest.mark.parametrize("origin", [0, 1])
def test_got10k_style_gets_rgb_images(origin):
    tracker = plugin(f"""
        class Mine:
            is_deterministic = False
            {"box_origin = 1" if origin else ""}
            def init(self, image, box):
                self.given = image.mode, box.tolist()
            def update(self, image):
                return np.add(find(np.asarray(image)[..., ::-1]), [{origin}, {origin}, 0, 0])
    """)
    assert found(tracker) == TRUTH
    assert tracker.inner.given == ("RGB", [10 + origin, 20 + origin, 24, 24])
    assert not tracker.deterministic


@pytest.mark.parametrize(
    "answer", ["find(frame), 2.5", "{'bbox': find(frame), 'best_score': np.float32(2.5)}"]
)
def test_a_score_is_kept_as_it_is(answer):
    assert track_all(answering(answer), square_frames(2)) == [Estimate(square_box(1), 2.5)]


PYTRACKING = """
    class Mine:
        def __init__(self, params, dataset=None):
            self.params, self.dataset, self.rate = params, dataset, getattr(params, "rate", 1)
        def initialize_features(self):
            self.features_initialized = True
        def initialize(self, image, info):
            self.first = info["init_bbox"]
        def track(self, image, info):
            self.previous = info["previous_output"]
            box = find(image[..., ::-1])
            return {"target_bbox": box if box[2] else [-1] * 4, "object_presence_score": 0.5}
"""


def test_pytracking_style_gets_rgb_and_dicts():
    tracker = plugin(PYTRACKING, rate=2, dataset="otb")
    assert tracker.inner.features_initialized
    assert found(tracker) == TRUTH
    inner = tracker.inner
    assert (inner.first, inner.previous["target_bbox"]) == ([10, 20, 24, 24], TRUTH[-2])
    assert (inner.params.rate, inner.params.get("size", 7), inner.params.has("size")) == (2, 7, False)
    assert inner.dataset == "otb"
    assert tracker.update(np.zeros((96, 128), np.uint8)) == Estimate(TRUTH[-1], 0, lost=True)


def test_pytracking_style_gets_the_first_mask_and_has_it_as_its_previous_output():
    tracker = plugin(PYTRACKING.replace('info["init_bbox"]', "info"))
    first, second = square_frames(2)
    tracker.init(first, None, red(first))
    tracker.update(second)
    info, previous = tracker.inner.first, tracker.inner.previous
    assert (info["init_bbox"], info["init_mask"].dtype) == ([10, 20, 24, 24], np.uint8)
    assert (info["init_mask"] == red(first)).all() and (previous["segmentation_raw"] == red(first)).all()
    tracker.init(first, square_box(0))
    assert "init_mask" not in tracker.inner.first


@pytest.mark.parametrize(
    ("head", "start", "takes_it"),
    [
        ("Mine", "def init(self, frame, box, mask): self.given = mask", True),
        ("Mine", "def init(self, frame, box, *, init_mask=None): self.given = init_mask", True),
        ("Mine(Tracker)", "def _start(self, frame, box): self.given = self.init_mask", True),
        ("Mine", "def init(self, frame, box, rate=None): self.given = rate", False),
        ("Mine", "is_deterministic = True\n    def init(self, image, box): self.given = None", False),
        ("Mine(Tracker)", "def init(self, frame, box): self.given = None", False),
    ],
)
def test_the_first_mask_goes_only_to_a_class_that_asks_for_it(head, start, takes_it):
    tracker = plugin(f"class {head}:\n    {start}\n    def update(self, frame): pass\n    _step = update")
    (frame,) = square_frames(1)
    tracker.init(frame, square_box(0), red(frame))
    assert np.array_equal(tracker.inner.given, red(frame) if takes_it else None)
    tracker.init(frame, square_box(0))
    assert tracker.inner.given is None


@pytest.mark.parametrize(
    "answer",
    [
        "red(frame)",
        "np.asfortranarray(255 * np.uint8(red(frame)))",
        "0.4 + 0.2 * red(frame)[None, None], 0.5",
        "True, red(frame)",
        "{'segmentation': red(frame)[..., None]}",
        "{'segmentation': np.float32(red(frame)), 'target_bbox': find(frame)}",
        "{'mask': red(frame).tolist(), 'bbox': find(frame)}",
        "Estimate(find(frame), mask=np.uint8(red(frame)))",
    ],
)
def test_masks(answer):
    first, second = square_frames(2)
    seen, gone = track_all(answering(answer), [first, second, np.zeros_like(first)])
    assert (seen.box, seen.lost, seen.mask.dtype) == (square_box(1), False, bool)
    assert np.array_equal(seen.mask, red(second))
    assert (gone.lost, gone.mask.shape, gone.mask.any()) == (True, (96, 128), False)
    assert gone.box == ((0, 0, 0, 0) if "find" in answer else seen.box)


def test_a_mask_may_be_a_tensor(need):
    need(find_spec("torch"), "PyTorch")
    tensor = "__import__('torch').tensor(0.9 * red(frame), requires_grad=True).bfloat16()[None]"
    assert found(answering(tensor)) == TRUTH


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("red(frame).T", r"shape \(128, 96\), not the frame's \(96, 128\)"),
        ("{'bbox': find(frame), 'segmentation': frame}", r"shape \(96, 128, 3\)"),
        ("20.0 * red(frame) - 10", "logits or NaN"),
        ("np.where(red(frame), 1, np.nan)", "logits or NaN"),
    ],
)
def test_malformed_masks(answer, words):
    with pytest.raises(RunError, match=words):
        found(answering(answer))


OSTRACK = """
    from lib.utils import find
    class Mine:
        def __init__(self, params, dataset_name):
            self.params, self.given = params, (dataset_name, params.debug)
        def initialize(self, image, info):
            pass
        def track(self, image, info=None):
            return {"target_bbox": find(image[..., ::-1])}
"""


@pytest.mark.parametrize("packages", [[], ["lib", "lib/tracker", "lib/parameter"]])
@pytest.mark.parametrize("spelling", ["lib/{}/mine.py", "lib.{}.mine"])
def test_the_layout_and_conventions_of_ostrack(packages, spelling):
    for package in packages:
        save(f"{package}/__init__.py", "")
    save("lib/utils.py", FINDER + "def rate(params): return params.get('rate', 1)")
    save("lib/tracker/mine.py", OSTRACK + "        def decay(self): return self.params.get('decay', 1)")
    save(
        "lib/parameter/mine.py",
        PARAMETERS.format("yaml_name, run_id=None", "size=len(yaml_name), epoch=run_id"),
    )
    name = f"{spelling.format('tracker')}:Mine[params={spelling.format('parameter')},dataset_name=otb]"
    tracker = create(name, yaml_name="base", run_id=3, decay=2)
    assert found(tracker) == TRUTH
    assert vars(tracker.inner.params) == {"size": 4, "epoch": 3, "decay": 2, "debug": 0}
    assert tracker.inner.given == ("otb", 0)
    with pytest.raises(InputError, match="missing a required argument: 'yaml_name'"):
        create(name)


@pytest.mark.parametrize("key", ["szie", "siz", "params.rate"])
@pytest.mark.parametrize("file", [{}, {"params": "small.py"}])
def test_a_parameter_that_neither_the_file_nor_the_code_has_is_refused(key, file):
    save("small.py", PARAMETERS.format("", "size=9"))
    with pytest.raises(InputError, match=f"Mine has no setting '{key}'; it has {'size' * len(file)}"):
        plugin(PYTRACKING, **file, **{key: 1})


def test_a_plug_in_can_be_pickled():
    assert found(pickle.loads(pickle.dumps(plugin(PYTRACKING)))) == TRUTH


@pytest.mark.parametrize(
    ("text", "declared"),
    [
        ("class Mine(Finder): pass", None),
        ("class Mine(Finder): deterministic = True", True),
        ("class Mine(Tracker): _start = _step = print", None),
        ("class Mine(Tracker): _start = _step = print; deterministic = True", True),
        ("class Mine(Tracker): _start = _step = print; deterministic = False", False),
    ],
)
def test_only_the_class_itself_can_say_that_it_is_deterministic(text, declared):
    assert plugin(text).deterministic is declared


def test_pytracking_style_takes_a_parameter_file():
    save("small.py", PARAMETERS.format("", "step=1, size=9, debug=2"))
    params = plugin(PYTRACKING, params="small.py", step=2).inner.params
    assert (params.step, params.size, params.debug) == (2, 9, 2)


def test_pysot_style_from_a_function_that_builds_it():
    tracker = plugin("""
        class Siamese:
            def init(self, img, bbox):
                pass
            def track(self, img):
                return {"bbox": list(find(img)), "best_score": 0.9}
        def Mine():
            return Siamese()
    """)
    assert found(tracker) == TRUTH


def test_settings_in_the_name_come_first():
    assert create("parttrack[search_radius=9]", search_radius=5).settings.search_radius == 9
    with pytest.raises(InputError, match="key=value"):
        create("plus[cells]")


def test_plain_class_owns_its_frames():
    frames = [frame[..., 0] for frame in square_frames(2)]
    assert track_all(answering("frame.fill(0) or (0, *frame.shape)"), frames)[0].box == (0, 96, 128, 3)
    assert frames[1].any()


def test_settings_and_seed_reach_the_constructor():
    text = "class Mine(Finder):\n    def __init__(self, rate, file=None, seed=0): self.given = rate, seed"
    tracker = plugin(text, rate=np.float32(0.5), file=Path("w.bin"), seed=7)
    assert tracker.inner.given == (0.5, 7)
    assert msgspec.to_builtins(tracker.settings) == {"rate": 0.5, "file": "w.bin"}
    assert not tracker.deterministic
    with pytest.raises(InputError, match="'speed'"):
        plugin(text, rate=1, speed=2)


def test_module_in_the_current_folder_and_file_in_a_package():
    save("lab/__init__.py", "")
    save("lab/tools.py", FINDER)
    save("lab/mine.py", "from .tools import Finder")
    assert found(create("lab.mine:Finder")) == found(create("lab/mine.py:Finder")) == TRUTH


def test_siblings_of_two_files_are_kept_apart():
    for folder in "ab":
        save(f"{folder}/helper.py", f"NAME = {folder!r}")
        save(f"{folder}/mine.py", FINDER + "import helper\nFinder.name = helper.NAME")
    assert [create(f"{folder}/mine.py:Finder").inner.name for folder in "aba"] == ["a", "b", "a"]


def test_a_file_can_be_named_like_a_module_in_use_or_have_dots_in_its_name():
    for name in ("json.py", "v1.2.py"):
        save(name, FINDER)
        assert found(create(f"{name}:Finder")) == TRUTH
    assert hasattr(sys.modules["json"], "loads")


def test_a_file_whose_package_imports_it_or_cannot_be_imported():
    for folder, start in (("first", "from .mine import Finder"), ("second", "import absent_library")):
        save(f"{folder}/__init__.py", start)
        save(f"{folder}/mine.py", FINDER + "import first")
        assert found(create(f"{folder}/mine.py:Finder")) == TRUTH


def test_entry_point(monkeypatch):
    save("site/offered.py", FINDER)
    save("site/offered-1.dist-info/METADATA", "Name: offered\nVersion: 1")
    save("site/offered-1.dist-info/entry_points.txt", "[parttrack.trackers]\nred = offered:Finder\nmil = a:B")
    monkeypatch.syspath_prepend(Path("site").absolute())
    assert registry.installed() == ["red"]
    assert found(create("red")) == TRUTH


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("absent.py:Finder", "no such file"),
        ("absent.part:Finder", "no module"),
        ("mine.py:Absent", "no class 'Absent'"),
        ("mine.py:Empty", "needs the methods"),
        ("mine.py", "name the class"),
        ("./mine:Finder", "write it as"),
        ("absent", "unknown tracker"),
    ],
)
def test_wrong_names(name, words):
    save("mine.py", FINDER + "class Empty: pass")
    with pytest.raises(InputError, match=words):
        create(name)


@pytest.mark.parametrize("name", ["mine.py:Mine", "mine:Mine"])
def test_own_errors_stay_as_they_are(name):
    save("mine.py", "import absent_library")
    with pytest.raises(ModuleNotFoundError, match="absent_library"):
        create(name)
    with pytest.raises(TypeError, match="has no len"):
        found(answering("len(5)"))


def test_labels():
    names = [
        "plus",
        "a/b.py:Mine",
        "a.b:Mine",
        "trax:python -u 'a b/run.py'",
        "trax:python -m kcf",
        "trax:./x",
    ]
    assert [label(name) for name in names] == ["plus", "Mine", "Mine", "run", "kcf", "x"]


def test_the_hash_of_code_ignores_comments():
    def hashed(text):
        save("mine.py", text)
        return code_hash.code_digest("mine.py")

    assert hashed(FINDER) == hashed(FINDER + "# a comment") != hashed(FINDER.replace("160", "161"))


@pytest.mark.parametrize("name", ["parttrack", "plus", "struck", "vtd"])
def test_code_version_of_ours_covers_the_tracking_code_that_it_imports(name, monkeypatch):
    read = []
    monkeypatch.setattr(code_hash, "code_digest", lambda path: read.append(path) or "0")
    tracker = create(name)
    registry.code_version.__wrapped__(name)
    waiting, used = [sys.modules[type(tracker).__module__]], set()
    while waiting:
        used.add(module := waiting.pop())
        homes = {inspect.getmodule(value) for value in vars(module).values()} - used - {None}
        waiting += [home for home in homes if re.match(r"parttrack_cli.(trackers|_ext)", home.__name__)]
    assert {module.__file__ for module in used} <= set(read)
    assert any("_ext" in path for path in read)
    assert not any(re.search(r"parttrack_cli/.*(registry|adapters|version)", path) for path in read)


def test_drop_in_answers_as_opencv_does():
    frames, tracker = square_frames(), TrackerPlus_create()
    assert tracker.init(frames[0], square_box(0)) is None
    for frame, truth in zip(frames[1:], TRUTH, strict=True):
        ok, box = tracker.update(frame)
        assert ok is True
        assert type(box) is tuple
        assert all(type(value) is int for value in box)
        assert box == pytest.approx(truth, abs=4)


def test_drop_in_reports_a_loss():
    save("mine.py", FINDER)
    frame, tracker = square_frames(1)[0], TrackerPlus_create("mine.py:Finder")
    tracker.init(image=frame, boundingBox=(9.5, 20.4, 24, 24))
    assert tracker.update(np.zeros_like(frame)) == (False, (10, 20, 24, 24))
