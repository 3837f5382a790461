"""CVLNM's equation 15, which teaches the controller each word's module."""

from torch import Tensor
from torch.nn import functional as F

from cvlnm.data.vocabulary import PAD
from cvlnm.decoding.sampling import Rollout
from cvlnm.decoding.teacher_forcing import IGNORED, Predictions, join_traces
from cvlnm.training.loss_term import LossTerm, Passes


def of_references(passes: Passes[Predictions]) -> Tensor | None:
    return _loss(passes.draft, passes.draft.aligned(passes.batch.modules))


def of_samples(passes: Passes[Rollout]) -> Tensor | None:
    words = passes.draft.words
    return _loss(passes.draft, passes.objective.usual_modules[words].where(words != PAD, IGNORED))


def _loss(draft: Predictions | Rollout, modules: Tensor) -> Tensor | None:
    if "modules" not in draft.traces[0]:
        return None
    return F.cross_entropy(join_traces(draft.traces, "modules"), modules)


LOSS = LossTerm(of_references, of_samples, weight=lambda settings: settings.syntax_weight)
