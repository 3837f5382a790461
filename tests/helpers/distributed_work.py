"""What several processes do in the tests. They import it by name."""

from dataclasses import replace
from itertools import product
from unittest.mock import patch

import torch

from cvlnm.data.vocabulary import PAD
from cvlnm.runtime import distributed
from cvlnm.training.learner import Learner
from cvlnm.vision.store import FeatureStore
from tests.helpers.toy_training import CPU, make_trainer
from tests.helpers.toys import toy_model


def scrambled(log_probabilities):
    """Picks words as wildly as sampling does, but the same ones in any process."""
    noise = (50 * log_probabilities).sin().nan_to_num()
    return (log_probabilities + 2 * noise).argmax(1)


def gradients_of_an_epoch(index, micro_batches=1):
    """Nine photos in batches of five and four, which may be accumulated, and of eight and one."""
    torch.set_num_threads(1)
    found = {}
    for stage, batch_images in product(("xe", "scst"), (5, 8)):
        parts = micro_batches if batch_images == 5 else 1
        model = toy_model().eval()  # Without dropout, which each process draws for itself.
        trainer = make_trainer(FeatureStore(index), stage, toy_model().float(), micro_batches=parts)
        targets = trainer.targets._replace(words=trainer.targets.words.clone())
        targets.words[::3, 2:] = PAD  # Unequal lengths, beside unequal numbers of captions.
        learner = Learner(model, trainer.objective, replace(CPU, dtype=torch.float64))
        batches = targets.shuffled(trainer.train, batch_images, 2, (0, 0), 0, sampled_share=0.3)
        for number, batch in enumerate(batches):
            objects, attributes, *rest = batch.images
            images = type(batch.images)(objects.double(), attributes.double(), *rest)
            with (
                patch("cvlnm.training.objectives.at_random", scrambled),
                patch("cvlnm.decoding.teacher_forcing.at_random", scrambled),
            ):
                learner.backpropagate(batch._replace(images=images))
            found[stage, batch_images, number] = {
                "photos": distributed.gathered(batch.photos.tolist()),
                "gradients": {name: w.grad.numpy().copy() for name, w in model.named_parameters()},
            }
    return found
