import pytest

from parttrack_cli import InputError, create


@pytest.fixture
def sam(need):
    """sam(**settings) is a plus-sam on the real weights, with pictures small enough for quick tests."""

    def make(**settings):
        return create("plus-sam", **{"sam_size": 96, "device": "cpu"} | settings)

    try:
        make()
    except InputError as error:
        need(False, f"the extra `sam` and its weights ({error})")
    return make
