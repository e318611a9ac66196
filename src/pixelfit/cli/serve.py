"""`pixelfit serve`: answer for a model over HTTP, until Ctrl-C."""

from typing import Annotated

from typer import Option

import pixelfit
from pixelfit.cli import options as o
from pixelfit.cli.commands import app


@app.command()
def serve(
    model: o.ModelPath,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 is any free port.")] = 8000,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Also answer to this name, such as a proxy's.")
    ] = None,
    weights: o.Weights = None,
    threads: o.Threads = None,
    device: o.Device = "cpu",
) -> None:
    """Label images over HTTP, for a program or on a page."""
    from concurrent.futures import ThreadPoolExecutor

    from pixelfit.cli.records import prediction_records
    from pixelfit.cli.remarks import remark
    from pixelfit.runtime.threads import serial_blas, thread_count
    from pixelfit.web.model_routes import ModelRoutes
    from pixelfit.web.open_server import OpenListener
    from pixelfit.web.server import make_server

    listener = OpenListener.on(host, port, allow_host or ())
    with pixelfit.use_threads(threads), serial_blas(), ThreadPoolExecutor(thread_count()) as workers:
        loaded = pixelfit.load(model, weights=weights, device=device)
        server = make_server(listener, ModelRoutes(loaded, workers, prediction_records).routes())
        print(listener.url, flush=True)
        remark(f"Open that address, or run: curl -F image=@photo.jpg {listener.url}predict")
        if not listener.is_loopback:
            remark("Anyone who can reach this machine can use the model: there is no password.")
        remark("Ctrl-C stops.")
        server.run([listener.socket])
