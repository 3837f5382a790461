"""The term of the loss that docs/development.md gives as an example."""

import re
from pathlib import Path

import torch

from cvlnm.training.losses import LOSSES
from tests.helpers.toys import toy_batch, toy_model, toy_objective

ROOT = Path(__file__).parents[1]
(LOSS,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/development.md").read_text(), re.S)


def test_one_file_adds_a_term_that_counts_only_when_it_is_given_a_weight(monkeypatch):
    exec(LOSS, declared := {})
    monkeypatch.setitem(LOSSES, "confidence", declared["LOSS"])
    model = toy_model().eval()

    def terms(fixed=False, **settings):
        objective, batch = toy_objective("xe", model, **settings), toy_batch(model, fixed=fixed)
        return objective.finish(objective.forward(model, batch), batch)

    without, with_it = terms(), terms(loss_weights={"confidence": 0.1})
    assert with_it.keys() - without.keys() == {"confidence"}
    torch.testing.assert_close(with_it["loss"], without["loss"] + 0.1 * with_it["confidence"])
    torch.testing.assert_close(terms(True, loss_weights={"confidence": 0.1}), with_it)
