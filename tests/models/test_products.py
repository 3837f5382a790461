import pytest
import torch

from cvlnm.models.products import Embedding, Linear, one_pass


def recur(layer, x):
    for _ in range(4):
        x = layer(x).tanh()[:-1]
    return x.sum()


@pytest.fixture
def layer():
    torch.manual_seed(0)
    layer = Linear(3, 3).double()
    torch.nn.init.normal_(layer.bias)
    return layer


def test_gradients_accumulate_over_passes(layer):
    x = torch.randn(6, 3, dtype=torch.float64)
    expected = torch.autograd.grad(2 * recur(layer, x), [layer.weight, layer.bias])
    for _ in range(2):
        with one_pass(layer, torch.float64):
            recur(layer, x).backward()
    torch.testing.assert_close((layer.weight.grad, layer.bias.grad), expected)


def test_earlier_use_without_gradient_does_not_cut_it_off(layer):
    x = torch.randn(6, 3, dtype=torch.float64)
    (expected,) = torch.autograd.grad(recur(layer, x), layer.weight)
    with one_pass(layer, torch.float64):
        with torch.no_grad():
            recur(layer, x)
        layer(x)  # Nor does a use that the loss leaves out count.
        recur(layer, x).backward()
    torch.testing.assert_close(layer.weight.grad, expected)


def test_a_cast_does_not_outlive_its_pass(layer):
    x = torch.randn(2, 3, dtype=torch.float64)
    with one_pass(layer, torch.bfloat16):
        layer(x)
    torch.nn.init.zeros_(layer.weight)
    assert torch.equal(layer(x), layer.bias.expand(2, 3))


@pytest.mark.parametrize("options", [{}, {"padding_idx": 0}, {"scale_grad_by_freq": True}], ids=str)
def test_an_embedding_has_the_gradient_of_torchs_own(options):
    table, words = Embedding(4, 3, **options), torch.tensor([[0, 2], [2, 3]])
    (expected,) = torch.autograd.grad(
        table(words).sin().sum() + table(words[0]).sum(), table.weight
    )
    with one_pass(table, torch.float32):
        (table(words).sin().sum() + table(words[0]).sum()).backward()
    torch.testing.assert_close(table.weight.grad, expected)
