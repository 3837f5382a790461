import pytest
import torch

from cvlnm.models.products import Linear, one_pass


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
