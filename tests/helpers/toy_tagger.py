"""A real stanza tagger, trained in seconds."""

from itertools import product

import pytest

TOY_TAGS = {"a": "DT", "red": "JJ", "wet": "JJ", "dog": "NN", "cat": "NN", "sleeps": "VBZ"}


def train_toy_tagger(folder):
    tagger = pytest.importorskip("stanza.models.tagger")
    treebank = folder / "toy.conllu"
    with treebank.open("w") as file:
        for words in product(["a"], ["red", "wet", ""], ["dog", "cat"], ["sleeps", ""]):
            for index, word in enumerate(filter(None, words), 1):
                columns = [index, word, word, "X", TOY_TAGS[word], "_", index - 1, "dep", "_", "_"]
                print(*columns, sep="\t", file=file)
            print(file=file)
    options = """
        --lang en --shorthand en_toy --save_name toy.pt --no_pretrain --no_char --cpu
        --hidden_dim 16 --deep_biaff_hidden_dim 16 --composite_deep_biaff_hidden_dim 16
        --num_layers 1 --word_cutoff 0 --dropout 0 --word_dropout 0 --augment_nopunct 0
        --lr 0.03 --max_steps 60 --eval_interval 60
    """
    paths = ["--train_file", treebank, "--eval_file", treebank, "--save_dir", folder]
    tagger.main([*options.split(), *map(str, paths)])
    return str(folder / "toy.pt")
