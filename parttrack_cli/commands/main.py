"""The `parttrack` command: finds subcommands, and turns errors into one line and an exit status."""

import gc
import io
import sys
from importlib import import_module
from typing import Any

import click

from parttrack_cli import files
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.version import VERSION

# Each is the module of that name in this folder. Its summary stands here, so that --help imports none.
COMMANDS = {
    "run": "Track one annotated sequence, store the boxes and score them.",
    "track": "Follow objects through your own video.",
    "review": "Label a video in the browser: draw boxes, and correct the tracks.",
    "convert": "Write a finished CSV of `track` in other formats.",
    "frame": "Save one frame with pixel rulers, to read boxes off.",
    "eval": "Run trackers on a suite, and report.",
    "compare": "Show what changed between two stored trackers or versions.",
    "report": "Rebuild all tables, figures and report.html from stored runs.",
    "draw": "Draw stored boxes on their frames, as a figure or a video.",
    "score": "Score box files from any toolkit.",
    "export": "Write stored runs for another toolkit, or as a submission.",
    "clean": "Remove the runs of earlier versions, after saying which.",
    "check": "Compare the paper's tracker with our reference and our floors.",
    "bench": "Time trackers side by side.",
    "list": "Show the trackers, the suites and the sequences.",
    "data": "Fetch sequences, and check them before a long run.",
    "trax": "Serve a tracker to the VOT toolkit.",
}


class BadInput(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    """Imports a command's module only when it is wanted."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        module = f"parttrack_cli.commands.{name}"
        if module not in sys.modules:
            # Imports make many objects that live to the end. Collecting none saves a tenth of a short run.
            gc.disable()
            try:
                import_module(module)
            finally:
                gc.freeze()
                gc.enable()
        return sys.modules[module].command

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
            sys.stdout.reconfigure(errors="backslashreplace")  # A file's name need not be UTF-8.
        try:
            with files.guard():
                return super().invoke(ctx)
        except (BrokenPipeError, click.exceptions.NoArgsIsHelpError):
            raise  # click ends quietly when a pager closes, and shows the help of a bare group.
        except click.UsageError as error:
            raise BadInput(error.format_message()) from None
        except (InputError, OSError) as error:
            raise BadInput(_one_line(error)) from None
        except RunError as error:
            raise click.ClickException(_one_line(error)) from None


def _one_line(error: Exception) -> str:
    cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
    return "; ".join([str(cause), *getattr(error, "__notes__", [])])


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(VERSION, prog_name="parttrack")
def main() -> None:
    """Follow one object through a video, and benchmark the trackers that do."""
