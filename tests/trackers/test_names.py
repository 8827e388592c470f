import random

import pytest

from parttrack_cli.trackers import names


@pytest.mark.parametrize(
    ("name", "plain", "settings"),
    [
        ("plus", "plus", {}),
        ("plus[]", "plus", {}),
        ("plus[cells=9, on = true]", "plus", {"cells": 9, "on": True}),
        ("a[x=1]/t.py:T[parts=[[1,2],[3,4]]]", "a[x=1]/t.py:T", {"parts": [[1, 2], [3, 4]]}),
        ("t.py:T[file=bob's.pth,tag='a,b',n=inf]", "t.py:T", {"file": "bob's.pth", "tag": "a,b", "n": 1e999}),
        ("t.py:T[day=2024-01-31,run=1#2]", "t.py:T", {"day": "2024-01-31", "run": "1#2"}),
        (
            "T[a=False,b=None,c=-.5,d='True',e=none]",
            "T",
            {"a": False, "b": None, "c": -0.5, "d": "True", "e": "none"},
        ),
        ("trax:run --size [3]", "trax:run --size [3]", {}),
    ],
)
def test_split(name, plain, settings):
    assert names.split(name) == (plain, settings)


def test_any_settings_come_back_from_their_name():
    rng = random.Random(0)

    def text():
        return "".join(rng.choices([*"a1.,=[]{}\"'# \\\né", "true", "inf"], k=rng.randrange(4)))

    def value(depth):
        plain = [text(), text(), rng.randrange(-2, 3), rng.choice([1.0, 1e-7, -1e999, True])]
        return rng.choice([*plain, [value(0), value(0)], {text(): value(0)}] if depth else plain)

    for _ in range(1000):
        settings = dict(sorted({text(): value(1), "key": value(1)}.items()))
        assert repr(names.split(names.join("T", settings))) == repr(("T", settings))
