"""The `parttrack` command: finds subcommands, and turns errors into one line and an exit status."""

from importlib import import_module
from typing import Any

import click

from parttrack_cli import files
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.version import VERSION

COMMANDS = (
    "run",
    "track",
    "frame",
    "eval",
    "report",
    "draw",
    "score",
    "export",
    "check",
    "bench",
    "list",
    "data",
    "trax",
)


class BadInput(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    """Imports a command's module only when it is wanted."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return import_module(f"parttrack_cli.commands.{name}").command if name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with files.guard():
                return super().invoke(ctx)
        except InputError as error:
            raise BadInput(str(error)) from None
        except click.UsageError as error:
            if isinstance(error, click.exceptions.NoArgsIsHelpError):
                raise
            raise BadInput(error.format_message()) from None
        except RunError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly when a pager closes
        except OSError as error:
            raise BadInput(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(VERSION, prog_name="parttrack")
def main() -> None:
    """Follow one object through a video, and benchmark the trackers that do."""
