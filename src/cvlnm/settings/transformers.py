"""Settings of the drafters that are Transformers."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from cvlnm.settings.section import Dropout, Section


class EncoderSettings(Section):
    """What the two have in common: a Transformer's encoder over the regions."""

    width: PositiveInt = 512
    """The width of every layer that is trained from scratch."""
    heads: PositiveInt = 8
    """The heads of every attention. Their number must divide `width`."""
    feed_forward_width: PositiveInt = 2048
    """The width of the hidden vector inside each feed-forward block."""
    encoder_layers: NonNegativeInt = 6
    """Layers of self-attention among the regions. With 0, the regions are only projected."""
    memory_slots: NonNegativeInt = 0
    """Learned keys and values that join the regions in each of those layers. M2 has 40."""
    dropout: Dropout = 0.1
    """The rate of dropout in the layers."""
    feature_dropout: Dropout = 0.5
    """The rate on the projected regions."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        if self.memory_slots and not self.encoder_layers:
            raise ValueError("memory_slots belong to the encoder. Raise encoder_layers above 0")
        return self


class TransformerSettings(EncoderSettings):
    """A Transformer that is trained from scratch, as the drafter."""

    decoder_layers: PositiveInt = 6
    """Layers of attention over the words so far and over the regions."""
    meshed: bool = False
    """As in M2, each decoder layer reads every encoder layer, and gates what it has read."""

    @model_validator(mode="after")
    def _has_layers_to_mesh(self) -> Self:
        if self.meshed and self.encoder_layers < 2:
            raise ValueError("meshed needs encoder_layers of 2 or more")
        return self


class LanguageModelSettings(EncoderSettings):
    """A pretrained language model as the drafter. The sizes are those of the layers we add."""

    name: str = Field(default="HuggingFaceTB/SmolLM2-135M", min_length=1)
    """A language model or a captioner of transformers, by its name on the Hub or its folder."""
    join: Literal["prefix", "cross-attention", "chat"] = "prefix"
    """How it reads the regions. `chat` is for a captioner, which brings its own tower."""
    prefix_length: PositiveInt = 10
    """For `prefix`: the number of vectors that it reads before the caption."""
    prompt: str = Field(default="Describe this photo in one short sentence.", min_length=1)
    """For `chat`: what it is asked about each photo."""
    tuning: Literal["frozen", "lora", "whole"] = "lora"
    """What of it trains: nothing, low-rank adapters on its linear layers, or all."""
    lora_rank: PositiveInt = 8
    """The adapters' rank."""
    lora_alpha: PositiveInt = 16
    """Their output is scaled by this over their rank."""
    width: PositiveInt = 256
    heads: PositiveInt = 4
    feed_forward_width: PositiveInt = 1024
    encoder_layers: NonNegativeInt = 1
    feature_dropout: Dropout = 0.1
