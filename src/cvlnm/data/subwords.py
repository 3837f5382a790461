"""Learns or fetches the tokenizer behind a vocabulary of subwords."""

from collections.abc import Iterable
from pathlib import Path

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from cvlnm.data.chat import chat_of, is_captioner, load_processor
from cvlnm.errors import CvlnmError
from cvlnm.files.folders import naming_file_in_errors

# No learned piece reaches from one of these runs into the next. Marks stay with their letters.
_RUNS = r" ?[\p{L}\p{M}]+| ?\p{N}+| ?[^\s\p{L}\p{M}\p{N}]+"


def learn_tokenizer(texts: Iterable[str], pieces: int, min_count: int) -> Tokenizer:
    """Byte-pair encoding. It starts from the 256 bytes, so that no text is unknown to it."""
    tokenizer = Tokenizer(models.BPE())
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    runs = pre_tokenizers.Split(Regex(_RUNS), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([runs, as_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=pieces,
        min_frequency=min_count,
        initial_alphabet=as_bytes.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def pretrained_tokenizer(source: str | Path) -> Tokenizer:
    """Return a language model's tokenizer. A captioner's spells a caption as its chat's answer."""
    from transformers import AutoTokenizer

    remedy = "Set corpus.subwords to a language model's name or folder, or to a number of pieces."
    with naming_file_in_errors(Path(source), remedy):
        loaded = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        tokenizer = loaded.backend_tokenizer
        if is_captioner(source) and (space := chat_of(load_processor(source), "What?").space):
            steps = filter(None, [tokenizer.normalizer, normalizers.Prepend(space)])
            tokenizer.normalizer = normalizers.Sequence(list(steps))
    # From a model's config alone, transformers makes one that has only special tokens.
    if len(loaded) <= len(loaded.all_special_ids):
        raise CvlnmError(f"{source} has no tokenizer's files. {remedy}")
    return tokenizer
