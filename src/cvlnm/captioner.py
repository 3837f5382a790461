"""Captions photos with a model folder."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import batched
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack, overload
from zlib import crc32

import numpy as np
from PIL import Image
from pydantic import ValidationError

from cvlnm.data.images import FAULTS, UnreadablePhoto, read_image, upright_rgb
from cvlnm.decoding.confidence import confidence as confidence_of
from cvlnm.decoding.ensemble import AnyModel
from cvlnm.decoding.explanation import Attention
from cvlnm.decoding.explanation import explain as explain_captions
from cvlnm.decoding.passes import Captions, describe, search_for
from cvlnm.decoding.several import Sampler
from cvlnm.decoding.whole_split import batch_images
from cvlnm.errors import CvlnmError
from cvlnm.files.progress import progress
from cvlnm.models.batches import as_images, pad_regions
from cvlnm.models.decoder import Images
from cvlnm.models.products import one_pass
from cvlnm.opening import Device, Precision, open_model
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings.decoding import CONSTRAINTS, DecodingSettings, SampleSettings
from cvlnm.settings.messages import explain as explain_fault
from cvlnm.settings.messages import suggest
from cvlnm.settings.section import Section
from cvlnm.vision.extractors import Extractor
from cvlnm.vision.store import FEATURE_SETS, Regions

BATCH_IMAGES = 32
PROGRESS_AFTER_SECONDS = 2

type Picture = str | os.PathLike[str] | Image.Image


@dataclass(frozen=True)
class Word:
    text: str
    module: str | None
    """The one that CVLNM's controller weighed most. A deliberator has none."""
    region: tuple[float, ...] | None
    """The box attended to most: left, top, right and bottom, in the upright photo's pixels."""
    triplet: tuple[str, str, str] | None
    """The one that CVLNM's memory attended to most."""


@dataclass(frozen=True)
class Caption:
    caption: str
    draft: str
    """A model of one pass has its caption here too."""
    words: list[Word] | None = None
    """The caption's words, if `explain` was asked for."""
    draft_words: list[Word] | None = None
    log_probability: float | None = field(default=None, kw_only=True)
    """A sample's log-probability under the model, given the photo and the draft."""
    confidence: float | None = field(default=None, kw_only=True)
    """The CIDEr-D that the model expects its caption to score, if that was asked for."""


class Constraining(TypedDict, total=False):
    """The constraints of the settings `decoding`. The model's folder gives any others."""

    prefix: str
    min_length: int
    no_repeat: int


class Sampling(Constraining, total=False):
    """The options of the settings `samples`."""

    count: int
    method: Literal["random", "beam", "diverse"]
    temperature: float
    top_k: int | None
    top_p: float
    seed: int
    diversity: float


def as_record(caption: Caption) -> dict[str, Any]:
    return {name: value for name, value in asdict(caption).items() if value or value == 0}


class Captioner:
    """Use `load`, and then `caption` or `samples`."""

    def __init__(
        self, model: AnyModel, extractor: Extractor, decoding: DecodingSettings, hardware: Hardware
    ) -> None:
        self._stream = CaptionStream(model, extractor, decoding, hardware)

    @classmethod
    def load(
        cls,
        folder: str | os.PathLike[str],
        *,
        revision: str | None = None,
        device: Device = "auto",
        precision: Precision | None = None,
        allow_code: bool = False,
        prompt: str | None = None,
    ) -> Self:
        """Load a model folder, or a pretrained captioner, which is asked any `prompt`.

        With a `revision`, such as "main", `folder` is a name on the Hugging Face Hub.
        `allow_code` lets a model with a drafter or module of its own run its Python files.
        """
        return cls(*open_model(folder, revision, device, precision, allow_code, prompt))

    @overload
    def caption(  # type: ignore[overload-overlap]
        self,
        images: Picture,
        *,
        explain: bool = False,
        confidence: bool = False,
        **options: Unpack[Constraining],
    ) -> Caption: ...
    @overload
    def caption(
        self,
        images: Iterable[Picture],
        *,
        explain: bool = False,
        confidence: bool = False,
        **options: Unpack[Constraining],
    ) -> list[Caption]: ...
    def caption(
        self,
        images: Picture | Iterable[Picture],
        *,
        explain: bool = False,
        confidence: bool = False,
        **options: Any,
    ) -> Caption | list[Caption]:
        """Caption one path or Pillow image, or each of several."""
        if isinstance(images, str | os.PathLike | Image.Image):
            return self.caption([images], explain=explain, confidence=confidence, **options)[0]
        _check_names(options, Constraining)
        stream = self._stream.constrained(options)
        return [caption for _, caption in stream(_numbered(images), explain, confidence)]

    @overload
    def samples(  # type: ignore[overload-overlap]
        self, images: Picture, *, explain: bool = False, **options: Unpack[Sampling]
    ) -> list[Caption]: ...
    @overload
    def samples(
        self, images: Iterable[Picture], *, explain: bool = False, **options: Unpack[Sampling]
    ) -> list[list[Caption]]: ...
    def samples(
        self, images: Picture | Iterable[Picture], *, explain: bool = False, **options: Any
    ) -> list[Caption] | list[list[Caption]]:
        """Several captions with their log-probabilities, of one photo or of each of several."""
        if isinstance(images, str | os.PathLike | Image.Image):
            return self.samples([images], explain=explain, **options)[0]
        _check_names(options, Sampling)
        stream = self._stream.constrained({x: options.pop(x, None) for x in CONSTRAINTS})
        settings = with_options(SampleSettings(), options)
        return [own for _, own in stream.samples(_numbered(images), explain, settings)]


def with_options[S: Section](settings: S, options: Mapping[str, Any]) -> S:
    """An option that is None leaves its setting as it is."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return settings.model_validate(settings.model_dump() | given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise CvlnmError(explain_fault(fault).removeprefix("in these settings, ")) from None


def _check_names(options: Iterable[str], known: type) -> None:
    for name in (name for name in options if name not in known.__annotations__):
        raise TypeError(f"There is no option {name}. {suggest(name, known.__annotations__)}")


def _numbered(images: Iterable[Picture]) -> Iterator[tuple[int, Image.Image]]:
    return enumerate(map(_opened, with_progress(images)))


def word_of(attention: Attention, boxes: np.ndarray) -> Word:
    box = boxes[np.argmax(attention.regions)].tolist() if attention.regions else None
    region = tuple(round(side, 1) for side in box) if box else None
    return Word(attention.word, attention.module, region, attention.triplet)


class CaptionStream:
    """Captions photos as they come, each under a key of the caller's."""

    def __init__(
        self,
        model: AnyModel,
        extractor: Extractor,
        decoding: DecodingSettings,
        hardware: Hardware,
        word: Callable[[Attention, np.ndarray], Word] = word_of,
    ) -> None:
        self._model, self._extract, self._hardware = model.to(hardware.device), extractor, hardware
        self._decoding, self._search, self._word = decoding, search_for(model, decoding), word

    def constrained(self, options: Mapping[str, Any]) -> "CaptionStream":
        if (decoding := with_options(self._decoding, options)) == self._decoding:
            return self
        return CaptionStream(self._model, self._extract, decoding, self._hardware, self._word)

    def __call__[K](
        self, photos: Iterable[tuple[K, Image.Image]], explain: bool, confidence: bool = False
    ) -> Iterator[tuple[K, Caption]]:
        for keys, regions, images in self._batches(photos):
            with one_pass(self._model, self._hardware.dtype):
                tokens = describe(self._model, images, self._search)
                captions = self._written(tokens, regions, images, explain)
                if confidence:
                    values = zip(
                        captions, confidence_of(self._model, images, tokens.final), strict=True
                    )
                    captions = [replace(caption, confidence=x) for caption, x in values]
            yield from zip(keys, captions, strict=True)

    def samples[K](
        self, photos: Iterable[tuple[K, Image.Image]], explain: bool, settings: SampleSettings
    ) -> Iterator[tuple[K, list[Caption]]]:
        """A photo is known by its pixels, so its samples do not depend on its name or place."""
        sampler = Sampler(self._model, self._decoding, settings)
        known = (((key, crc32(photo.tobytes())), photo) for key, photo in photos)
        for both, regions, images in self._batches(known):
            keys, identities = zip(*both, strict=True)
            with one_pass(self._model, self._hardware.dtype):
                draft, final, totals = sampler(images, sampler.draws(identities))
                each = map(Captions, draft.unbind(1), final.unbind(1))
                columns = [self._written(tokens, regions, images, explain) for tokens in each]
            for key, own, *captions in zip(keys, totals.tolist(), *columns, strict=True):
                pairs = zip(captions, own, strict=True)
                yield key, [replace(caption, log_probability=total) for caption, total in pairs]

    def _batches[K](
        self, photos: Iterable[tuple[K, Image.Image]]
    ) -> Iterator[tuple[Sequence[K], Sequence[Regions], Images]]:
        size = min(BATCH_IMAGES, batch_images(self._model, self._hardware))
        for batch in batched(self._extract(photos), size):
            keys, regions = zip(*batch, strict=True)
            columns = [photo.columns for photo in regions]
            sets = [[own.get(name, own["object"]) for own in columns] for name in FEATURE_SETS]
            yield keys, regions, as_images(pad_regions(sets), self._hardware)

    def _written(
        self, tokens: Captions, photos: Sequence[Regions], images: Images, explain: bool
    ) -> list[Caption]:
        explanations = explain_captions(self._model, images, tokens) if explain else None
        captions = []
        for place, photo in enumerate(photos):
            draft, final = (self._model.vocabulary.decode(x[place].tolist()) for x in tokens)
            passes, boxes = (
                explanations[place][::-1] if explanations else (),
                photo.columns["boxes"],
            )
            words = [[self._word(word, boxes) for word in of_pass] for of_pass in passes]
            captions.append(Caption(final, draft, *words))
        return captions


def with_progress[T](photos: Iterable[T]) -> Iterable[T]:
    return progress(photos, "Captioning", unit=" photos", delay=PROGRESS_AFTER_SECONDS, leave=False)


def _opened(picture: Picture) -> Image.Image:
    if not isinstance(picture, str | os.PathLike | Image.Image):
        raise CvlnmError("Give paths or Pillow images, as from Image.open or Image.fromarray.")
    try:
        if isinstance(picture, Image.Image):
            return upright_rgb(picture, "An image")
        return read_image(Path(picture).expanduser())
    except UnreadablePhoto as fault:
        raise CvlnmError(f"{fault}. Replace it, or leave it out.") from fault
    except (*FAULTS, AssertionError) as error:  # Pillow asserts that a file is still open.
        raise CvlnmError(f"An image is damaged or closed ({error}). Open it again.") from error
