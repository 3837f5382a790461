"""Takes a photo from a request, or refuses it."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from io import BytesIO
from typing import NamedTuple

from fastapi import HTTPException, Request
from PIL import Image
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from cvlnm.data.images import (
    FORMATS,
    UnreadablePhoto,
    upright_rgb,
    why_unreadable,
    why_unrecognised,
)


class Limits(NamedTuple):
    bytes: int
    pixels: int
    queue: int
    upload_seconds: float = 60
    """An upload may take this long, so that a stalled client loses its place in the queue."""


async def receive_photo(request: Request, limits: Limits) -> bytes:
    """Return the request's body, or the one file of its form."""
    chunks = _limited(request, limits.bytes)
    try:
        async with asyncio.timeout(limits.upload_seconds):
            if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                return await _file_of(MultiPartParser(request.headers, chunks, max_files=1))
            return b"".join([chunk async for chunk in chunks])
    except (TimeoutError, ClientDisconnect) as error:
        reason = f"The upload did not arrive within {limits.upload_seconds:g} seconds. Try again."
        raise HTTPException(HTTPStatus.REQUEST_TIMEOUT, reason) from error


async def _limited(request: Request, limit: int) -> AsyncGenerator[bytes, None]:
    reason = f"The upload has more than the limit of {limit:,} bytes. Send a smaller photo."
    if int(request.headers.get("content-length", 0)) > limit:
        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)
    async for chunk in request.stream():  # A client need not state the length.
        if (limit := limit - len(chunk)) < 0:
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)
        yield chunk


async def _file_of(parser: MultiPartParser) -> bytes:
    refusal = HTTPException(HTTPStatus.BAD_REQUEST, "Send a form with exactly one file.")
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise refusal from error
    try:
        for _, part in form.multi_items():
            if isinstance(part, UploadFile):
                return await part.read()
        raise refusal
    finally:
        await form.close()


def open_photo(content: bytes, most_pixels: int) -> Image.Image:
    """Open the photo and check its size, without decoding its pixels."""
    reason = f"The photo has more than the limit of {most_pixels:,} pixels. Send a smaller one."
    with _refusing_damage():
        try:
            image = Image.open(BytesIO(content), formats=FORMATS)
        except Image.DecompressionBombError as error:
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason) from error
        except Image.UnidentifiedImageError as error:
            reason = f"The upload is no photo that can be read. It {why_unrecognised(content)}."
            raise HTTPException(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, reason) from error
    if image.width * image.height > most_pixels:
        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)
    return image


def decode_photo(image: Image.Image) -> Image.Image:
    with _refusing_damage(), image:
        return upright_rgb(image, "The photo")


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except HTTPException:
        raise
    except UnreadablePhoto as error:
        raise HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, f"{error}.") from error
    except Exception as error:  # Each of Pillow's decoders fails in its own way.
        reason = f"The photo {why_unreadable(error)}. Send another copy."
        raise HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, reason) from error
