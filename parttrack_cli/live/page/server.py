"""Serves the review page to the user's own browser, and to nothing else."""

import logging
import secrets
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import click
import flask
import msgspec
from werkzeug.exceptions import Forbidden, HTTPException
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.serving import make_server

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.geometry import Box
from parttrack_cli.live.formats import FORMATS
from parttrack_cli.live.interrupt import Interrupt
from parttrack_cli.live.keys import object_name
from parttrack_cli.live.page.session import Session
from parttrack_cli.live.tracked import TrackedObject
from parttrack_cli.media.overlay import COLOURS
from parttrack_cli.trackers.launcher import Launcher

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _Object(msgspec.Struct):
    name: Annotated[str, msgspec.Meta(max_length=1000)]
    label: Annotated[str, msgspec.Meta(max_length=1000)]
    keys: dict[Annotated[int, msgspec.Meta(ge=0)], Box | None]


class _Post(msgspec.Struct):
    version: str = ""
    objects: list[_Object] = []
    every: Annotated[int, msgspec.Meta(ge=1)] = 1


def review(
    name: str,
    fps: float | None,
    launcher: Launcher,
    keys: Path | None = None,
    backwards: bool = False,
    labels: Sequence[str] = (),
    first: int = 0,
    port: int = 0,
    browser: bool = True,
) -> Path:
    """Serve the page, open at frame `first`, until the user presses Finish. Return the keys file."""
    keys = keys or Path(f"{Path(name).resolve()}.keys.csv")
    with socket.create_server(("127.0.0.1", port)) as listener, ExitStack() as stack:
        session = Session(stack, name, fps, launcher, keys, backwards)
        finished = threading.Event()
        token, ticket = (f"/{secrets.token_urlsafe(24)}" for _ in range(2))
        site = DispatcherMiddleware(Forbidden("Use the whole address that parttrack printed."))
        logging.getLogger("werkzeug").disabled = True  # Every address that it would log holds the token.
        server = make_server("127.0.0.1", port, site, threaded=True, fd=listener.fileno())
        site.mounts[token] = _app(session, labels[0] if len(labels) == 1 else "", finished.set)
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        click.echo(f"Review at {origin}{token}/\nKeys are saved in {session.keys.path}", err=True)
        if browser:
            # Other users can see a command line, so the browser is given an address that works only once.
            tickets = [flask.redirect(f"{token}/#{first}")]
            site.mounts[ticket] = lambda *request: (tickets.pop() if tickets else site.app)(*request)
            opener, quiet = [sys.executable, "-I", "-m", "webbrowser", origin + ticket], subprocess.DEVNULL
            subprocess.Popen(opener, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        stack.callback(server.shutdown)
        with Interrupt() as interrupt:  # The tracker runs in the main thread, as it does under `track`.
            for _ in interrupt.allowed_in(session.work()):
                if finished.is_set():
                    break
        return session.keys.path


def _app(session: Session, label: str, stop: Callable[[], None]) -> flask.Flask:
    app = flask.Flask(__name__, static_folder="templates", static_url_path="/static")
    app.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost"]  # on any port, as through a tunnel
    app.add_url_rule("/times", view_func=session.source.times)
    app.before_request(_refuse_other_origins)
    app.after_request(lambda response: response.headers.update(HEADERS) or response)
    for kind in (InputError, RunError, OSError, msgspec.DecodeError, HTTPException):
        app.register_error_handler(kind, _one_line)

    @app.get("/")
    def page() -> str:
        colours = [f"#{red:02x}{green:02x}{blue:02x}" for blue, green, red in COLOURS]
        clip = {"times": [0], "pixelAspect": session.source.pixel_aspect, "label": label, "colours": colours}
        return flask.render_template("page.html", session=session, clip=clip, formats=FORMATS)

    @app.get("/frames/<int:number>")
    def frame(number: int) -> flask.Response:
        going_back = "back" in flask.request.args
        return flask.Response(session.pictures.jpeg(number, going_back), mimetype="image/jpeg")

    @app.get("/tracks/<int:number>")
    def tracks(number: int) -> flask.Response:
        content = msgspec.json.encode(session.view(number), enc_hook=float)  # which takes NumPy's numbers
        return flask.Response(content, mimetype="application/json")

    @app.post("/<any(keys, undo, redo):action>")
    def edit(action: str) -> str:
        post = msgspec.json.decode(flask.request.data, type=_Post)
        objects = [TrackedObject(object_name(sent.name), sent.keys, sent.label) for sent in post.objects]
        session.edit(post.version, action, objects)
        return ""

    @app.post(f"/export/<any({', '.join(map(repr, FORMATS))}):kind>")
    def export(kind: str) -> str:
        session.export(kind, msgspec.json.decode(flask.request.data, type=_Post).every)
        return ""

    @app.get("/export/<kind>")
    def download(kind: str) -> flask.Response:
        return flask.send_file(session.exports.get(kind) or flask.abort(404), as_attachment=True)

    @app.post("/finish")
    def finish() -> flask.Response:
        response = flask.Response()
        response.call_on_close(stop)
        return response

    return app


def _refuse_other_origins() -> None:
    own = f"http://{flask.request.host}"
    if flask.request.headers.get("Origin", own) != own:
        flask.abort(403, "The request came from another site.")


def _one_line(error: Exception) -> flask.Response:
    text, status = (error.description, error.code) if isinstance(error, HTTPException) else (str(error), 400)
    return flask.Response(text, status, mimetype="text/plain")
