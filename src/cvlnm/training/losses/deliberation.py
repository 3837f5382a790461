"""The deliberator's language loss."""

from cvlnm.training.loss_term import LossTerm, language_loss

LOSS = LossTerm(
    xe=lambda passes: (
        passes.deliberation
        and language_loss(passes.deliberation, passes.batch, passes.objective.settings)
    ),
    scst=lambda passes: passes.deliberation and passes.deliberation.log_probabilities,
    weight=lambda settings: settings.trade_off,
)
