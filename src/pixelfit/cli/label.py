"""`pixelfit label`: open a project, and serve its page until Ctrl-C."""

import signal
import threading
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pixelfit.cli import options as o
from pixelfit.cli.commands import app


@app.command()
@o.takes(o.FEATURES, o.READING, o.LABELS)
def label(
    photos: Annotated[
        list[Path],
        Argument(metavar="PHOTOS...", help="A folder of photos, or any DATA: its labels are a start."),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The project: made, or resumed.")],
    classes: Annotated[
        str | None, Option(metavar="LIST", help="Classes to start with, such as cat,dog.")
    ] = None,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="The default, 0, is any free port.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the page's address.")] = False,
    seed: o.Seed = 0,
    threads: o.Threads = None,
    **options: Any,
) -> None:
    """Label photos in the browser, with a model that learns as you go."""
    import webbrowser

    from pixelfit.cli.remarks import remark
    from pixelfit.labelling.labeller import Labeller
    from pixelfit.web.label_routes import LabelRoutes
    from pixelfit.web.server import Listener, make_server

    listener = Listener.on(port)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` closes the project too
    data = photos[0] if len(photos) == 1 else photos
    with Labeller(data, output, classes=classes, seed=seed, threads=threads, **o.given(options)) as labeller:
        server = make_server(listener, LabelRoutes(labeller).routes())
        print(listener.url, flush=True)
        remark(f"Open that address to label. Every answer is saved in {output} at once. Ctrl-C stops.")
        if not no_browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=[listener.url], daemon=True).start()
        server.run([listener.socket])
