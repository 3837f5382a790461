"""The drafter's language loss: CVLNM's equations 19 and 20."""

from cvlnm.training.loss_term import LossTerm, language_loss

LOSS = LossTerm(
    xe=lambda passes: language_loss(passes.draft, passes.batch, passes.objective.settings),
    scst=lambda passes: passes.draft.log_probabilities,
    weight=lambda _: 1,
)
