"""Finds out what a pretrained captioner's chat template puts around a photo and its caption."""

from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

ANSWER = "A dog runs."
LONGEST_ANSWER = 64
"""A captioner may write this many pieces, even if no training caption has as many."""


class Chat(NamedTuple):
    """The tokenizer's ids of a question about one photo."""

    before: list[int]
    regions: int
    """The number of the tower's vectors, which stand between `before` and `after`."""
    after: list[int]
    end: int
    """The id that ends the answer."""
    space: str
    """What the template puts before the answer's first word, beyond `after`."""

    @property
    def length(self) -> int:
        return len(self.before) + self.regions + len(self.after)


def is_captioner(source: str | Path) -> bool:
    """Tell whether a model of transformers writes text about a photo."""
    from transformers import PreTrainedConfig  # Slow to import.

    return describes_captioner(PreTrainedConfig.get_config_dict(source)[0])


def describes_captioner(config: dict[str, Any]) -> bool:
    """Tell it from the `config.json`. CLIP too has both halves, but no token for a photo."""
    return "vision_config" in config and bool({"image_token_id", "image_token_index"} & {*config})


def load_processor(source: str | Path) -> Any:
    """Return a captioner's processor, set to take a photo as one tile."""
    from transformers import AutoProcessor

    processor = AutoProcessor.from_pretrained(source, trust_remote_code=False)
    if not (processor.chat_template and hasattr(processor, "image_token_id")):
        raise ValueError("its processor has no chat template with a place for a photo")
    if hasattr(processor.image_processor, "do_image_splitting"):
        processor.image_processor.do_image_splitting = False
    return processor


def conversation(processor: Any, photo: Image.Image, prompt: str, answer: str = "") -> Any:
    """Return the inputs of a captioner that is about to answer, or that has answered so."""
    question = [{"type": "image", "image": photo}, {"type": "text", "text": prompt}]
    turns = [{"role": "user", "content": question}]
    turns += [{"role": "assistant", "content": [{"type": "text", "text": answer}]}] * bool(answer)
    return processor.apply_chat_template(
        turns,
        add_generation_prompt=not answer,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    )


def chat_of(processor: Any, prompt: str) -> Chat:
    photo, tokenizer = Image.new("RGB", (64, 64)), processor.tokenizer
    asked, answered = (
        conversation(processor, photo, prompt, answer)["input_ids"][0].tolist()
        for answer in ("", ANSWER)
    )
    start, count = asked.index(processor.image_token_id), asked.count(processor.image_token_id)
    if processor.image_token_id in (after := asked[start + count :]):
        raise ValueError("it takes a photo in several tiles")
    for space in ("", " "):
        whole = asked + tokenizer.encode(space + ANSWER, add_special_tokens=False)
        if answered[: len(whole)] == whole:
            ends = (x for x in answered[len(whole) :] if x in tokenizer.added_tokens_decoder)
            return Chat(asked[:start], count, after, next(ends, tokenizer.eos_token_id), space)
    raise ValueError("its chat template does not go on from the question to the answer")
