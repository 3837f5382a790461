"""The service's routes."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import numpy as np
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from cvlnm.captioner import CaptionStream, Word, as_record, word_of
from cvlnm.decoding.explanation import Attention
from cvlnm.reporting.photo_embedding import embedded
from cvlnm.serving.batching import Batcher, PixelBudget
from cvlnm.serving.own_sites import OwnSitesOnly
from cvlnm.serving.uploads import Limits, decode_photo, open_photo, receive_photo

LARGEST_PHOTOS_HELD = 4
DECODERS = 4
PREVIEW_SIDE, PREVIEW_QUALITY = 1024, 90


@dataclass(frozen=True)
class WeightedWord(Word):
    attention: list[list[float]]
    """Each row holds a region's box, and then its weight."""


def weighted_word(attention: Attention, boxes: np.ndarray) -> WeightedWord:
    regions = zip(boxes.astype(float).round(1).tolist(), attention.regions or (), strict=False)
    weighted = [[*box, round(weight, 4)] for box, weight in regions]
    return WeightedWord(**vars(word_of(attention, boxes)), attention=weighted)


def build_app(stream: CaptionStream, limits: Limits, names: Sequence[str]) -> FastAPI:
    """Build the service, which answers under the given host names, or under any without them."""
    batcher, places = Batcher(stream), asyncio.Semaphore(limits.queue)
    budget = PixelBudget(LARGEST_PHOTOS_HELD * limits.pixels)
    decoders = ThreadPoolExecutor(DECODERS)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with decoders:
            worker = asyncio.create_task(batcher.run())
            yield
            worker.cancel()

    # FastAPI's own pages would load their scripts from another host.
    app = FastAPI(lifespan=lifespan, openapi_url=None)
    if names:
        app.add_middleware(OwnSitesOnly, names)

    @app.exception_handler(Exception)  # The server still logs the traceback.
    async def failure(_: Request, error: Exception) -> JSONResponse:
        reason = f"The service failed with {type(error).__name__}. See its log, or try again."
        closing = {"Connection": "close"}  # The server drops it, so no client may reuse it.
        return JSONResponse({"detail": reason}, HTTPStatus.INTERNAL_SERVER_ERROR, closing)

    @app.post("/caption")
    async def caption(
        request: Request, explain: bool = False, preview: bool = False
    ) -> JSONResponse:
        if places.locked():
            reason = f"The queue is full with {limits.queue} requests. Try again."
            raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, reason, {"Retry-After": "1"})
        async with places:
            content = await receive_photo(request, limits)
            image = await asyncio.to_thread(open_photo, content, limits.pixels)
            async with budget.holding(image.width * image.height):
                photo = await asyncio.wrap_future(decoders.submit(decode_photo, image))
                del image  # It has a second copy of the pixels.
                answer = as_record(await batcher.caption(photo, explain))
                if preview:  # A browser shows only some formats, and turns only some upright.
                    encoding = decoders.submit(embedded, photo, PREVIEW_SIDE, PREVIEW_QUALITY)
                    answer["preview"] = await asyncio.wrap_future(encoding)
        return JSONResponse(answer | {"width": photo.width, "height": photo.height})

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app
