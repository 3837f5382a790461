"""`cvlnm serve`."""

from typing import Annotated

import typer

from cvlnm.cli.common import AllowCode, Device, Model, Precision, Revision, reporting_errors
from cvlnm.runtime.requirements import SERVE


def serve(
    model: Model,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Whoever reaches it may use the model.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(help="Another name to answer under, such as a reverse proxy's. Repeatable."),
    ] = None,
    max_megabytes: Annotated[int, typer.Option(min=1, help="The largest upload.")] = 20,
    max_megapixels: Annotated[int, typer.Option(min=1, max=300, help="The largest photo.")] = 64,
    queue: Annotated[int, typer.Option(min=1, help="The most requests in hand at once.")] = 64,
    revision: Revision = None,
    device: Device = "auto",
    precision: Precision = None,
    allow_code: AllowCode = False,
) -> None:
    """Caption photos over HTTP, with a page to drop them on."""
    with reporting_errors():
        for requirement in SERVE:
            requirement.check("cvlnm serve")
        from cvlnm.captioner import CaptionStream
        from cvlnm.opening import open_model
        from cvlnm.serving.app import build_app, weighted_word
        from cvlnm.serving.server import address_of, listen, own_names, server_for
        from cvlnm.serving.uploads import Limits

        with listen(host, port) as listener:  # First, since a model takes a while to load.
            parts = open_model(model, revision, device, precision, allow_code)
            limits = Limits(max_megabytes * 10**6, max_megapixels * 10**6, queue)
            names = own_names(listener, host, allow_host or [])
            app = build_app(CaptionStream(*parts, weighted_word), limits, names)
            typer.echo(f"Serving on {address_of(listener)}")
            server_for(app).run([listener])
