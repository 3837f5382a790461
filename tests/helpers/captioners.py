"""Pretrained captioners of two families, with random weights and processors of their own."""

import torch
import transformers as hf
from tokenizers import Tokenizer

from tests.helpers.language_models import LLAMA, SIZES, tokenizer

FAMILIES = ("idefics3", "llava")
MARKS = [
    "<image>",
    "<fake_token_around_image>",
    "<global-img>",
    "<end_of_utterance>",
    "<s>",
    "</s>",
]
TEMPLATE = (
    "<s>{% for turn in messages %}{{ turn.role }}:{% for part in turn.content %}"
    "{{ '<image>' if part.type == 'image' else ' ' + part.text }}{% endfor %}END{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)
VISION = {"hidden_size": 12, "intermediate_size": 16, "image_size": 32, "patch_size": 8}
VISION |= {"num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.3}


def save_captioner(folder, family="idefics3", **text_changes):
    """As in the real ones, only Idefics3's template ends a turn with a token."""
    pieces = hf.PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(tokenizer().to_str()),
        bos_token="<s>",
        eos_token="</s>",
        extra_special_tokens=MARKS,
    )
    text = SIZES | LLAMA | {"model_type": "llama", "max_position_embeddings": 256} | text_changes
    text["vocab_size"] = 320
    shared = {"text_config": text, "image_token_id": pieces.convert_tokens_to_ids("<image>")}
    if family == "idefics3":
        config = hf.Idefics3Config(vision_config=VISION, scale_factor=2, pad_token_id=0, **shared)
        side = {"longest_edge": 32}
        images = hf.Idefics3ImageProcessor(size=side, max_image_size=side)
        template = TEMPLATE.replace("END", "<end_of_utterance>\n")
        processor = hf.Idefics3Processor(images, pieces, image_seq_len=4, chat_template=template)
    else:
        config = hf.LlavaConfig(
            vision_config=VISION | {"model_type": "clip_vision_model"}, **shared
        )
        images = hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
        processor = hf.LlavaProcessor(
            images,
            pieces,
            patch_size=8,
            vision_feature_select_strategy="default",
            num_additional_image_tokens=1,
            chat_template=TEMPLATE.replace("END", " "),
        )
    torch.manual_seed(0)
    hf.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
