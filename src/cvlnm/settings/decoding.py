"""Settings of how a trained captioner finds one caption, or several."""

from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from cvlnm.settings.section import Section, Share

CONSTRAINTS = ("prefix", "min_length", "no_repeat")


class DecodingSettings(Section):
    """How both passes find their caption."""

    beam: PositiveInt = 5
    """Captions kept at each step."""
    length_penalty: NonNegativeFloat = 0.0
    """Finished captions are ranked by log-probability over length to this power."""
    consensus: NonNegativeInt = 0
    """If above 0, choose the caption with the best CIDEr-D against this many samples."""
    memory: Share = 0.0
    """Under consensus, the weight of like training photos' captions beside those samples."""
    without_module: Literal["object", "attribute", "relation", "function"] | None = None
    """A module of CVLNM that is cut off, after training with it."""
    prefix: str = Field(default="", coerce_numbers_to_str=True)
    """Words with which every caption begins."""
    min_length: NonNegativeInt = 0
    """The fewest words in a caption, or pieces of words, as `corpus.max_words` counts."""
    no_repeat: NonNegativeInt = 0
    """If above 0, no run of this many words, or pieces, comes twice in a caption."""

    @property
    def uses_memory(self) -> bool:
        return bool(self.consensus and self.memory)

    @property
    def constraints(self) -> dict[str, Any]:
        """Return the constraints that are in use."""
        return {name: value for name in CONSTRAINTS if (value := getattr(self, name))}


class SampleSettings(Section):
    """Several captions of each photo, for `samples.json` and the metrics of diversity."""

    count: PositiveInt = 5
    """Captions of each photo. Unless given, it is `scoring.samples`."""
    method: Literal["random", "beam", "diverse"] = "random"
    """Draws from the model, the n best of a beam search, or diverse beam search."""
    temperature: float = Field(default=1.0, ge=0.01)
    """For `random`. Below 1, likely words become likelier."""
    top_k: PositiveInt | None = None
    """For `random`: if given, only this many of the likeliest words are drawn from."""
    top_p: float = Field(default=1.0, gt=0, le=1)
    """For `random`: only the fewest words that have this probability together are drawn from."""
    seed: NonNegativeInt = 0
    """For `random`. Each photo's draws depend only on this and on the photo."""
    diversity: PositiveFloat = 0.5
    """For `diverse`: a word's penalty for each earlier caption that has it in the same place."""

    @model_validator(mode="after")
    def _suit_the_method(self) -> Self:
        owners = dict.fromkeys(("temperature", "top_k", "top_p", "seed"), "random")
        for name, method in (owners | {"diversity": "diverse"}).items():
            if (
                method != self.method
                and getattr(self, name) != SampleSettings.model_fields[name].default
            ):
                raise ValueError(f"{name} is for the method {method}, not {self.method}. Remove it")
        return self
