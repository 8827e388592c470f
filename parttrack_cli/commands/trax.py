"""`parttrack trax`: serve a tracker over TraX on the standard streams, as the VOT toolkit expects."""

from contextlib import closing, suppress
from typing import Any

import click

from parttrack_cli.commands.options import seed_option, settings_options, tracker_option
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.media.image_folder import ImageFrames
from parttrack_cli.trackers.adapters.trax import from_region, import_trax, to_region
from parttrack_cli.trackers.base import Tracker
from parttrack_cli.trackers.launcher import Launcher
from parttrack_cli.trackers.names import label

# Unless polygons are accepted, the client's library turns them into masks, and puts those in a wrong place.
REGIONS = ["rectangle", "polygon", "mask"]


@click.command()
@tracker_option("name", default="plus")
@settings_options
@seed_option
def command(name: str, settings: dict[str, Any], seed: int) -> None:
    """Serve a tracker to the VOT toolkit.

    It speaks TraX on standard input and output. Name it in trackers.ini, with `protocol = trax` and
    `command = parttrack trax`.
    """
    trax, launcher = import_trax(), Launcher(name, settings, seed)
    with closing(launcher.create()) as tracker:
        try:
            server = trax.Server(REGIONS, ["path"], tracker_name=label(name))
            while (request := server.wait()).type != trax.TraxStatus.QUIT:
                server.status([_answer(launcher, tracker, request)])
        except (InputError, RunError) as error:
            with suppress(trax.TraxException):
                server.quit(str(error))
            raise
        except trax.TraxException as error:
            raise RunError(f"the TraX client broke off: {error}") from None


def _answer(launcher: Launcher, tracker: Tracker[Any], request: Any) -> tuple[Any, dict[str, float]]:
    """Start or update the tracker, and return the region and the properties to send."""
    path = request.image["color"].path()
    frame = next(ImageFrames([path]).pixels())
    with launcher.running(f"on {path}"):
        if request.type == "initialize":
            tracker.init(frame, *from_region(request.objects[0][0], frame))
            return request.objects[0][0], {}
        estimate = tracker.update(frame)
    # A start from a box means that the truth is boxes, with which the toolkit would compare a mask's pixels.
    region = to_region(estimate.box, None if tracker.init_mask is None else estimate.mask)
    confidence = estimate.confidence
    return region, {} if confidence is None else {"confidence": confidence, "lost": int(estimate.lost)}
