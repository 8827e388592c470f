import io

import pytest
from PIL import Image

from parttrack_cli.report.figures import elements


@pytest.fixture
def sketched(monkeypatch):
    """Figures become one pixel, which saves most of a report's time. Gives the list of those asked for."""
    asked, pixel = [], io.BytesIO()
    Image.new("L", (1, 1)).save(pixel, "png")

    def render(draw, suffixes):
        asked.append(draw)
        return [pixel.getvalue()] * len(suffixes)

    monkeypatch.setattr(elements, "render", render)
    return asked
