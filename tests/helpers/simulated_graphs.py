"""CUDA graphs as a CPU can act them out, with the same limits.

Capturing notes the operators, leaves no effect, and refuses to read a value back. Replaying runs
the operators on the same memory, and none of the Python around them.
"""

from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from cvlnm.runtime.hardware import Hardware

aten = torch.ops.aten
VALUE_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
INDEXING = {aten.index.Tensor, aten.index_put.default, aten.index_put_.default}
HOST_CALLS = {
    torch.Tensor.tolist,
    torch.Tensor.numpy,
    torch.Tensor.cpu,
    torch.tensor,
    torch.from_numpy,
}


@dataclass(frozen=True)
class SimulatedGpu(Hardware):
    records_graphs = True


class Capture(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.overwritten, self.replays = [], [], 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator in INDEXING:
            waits = any(x is not None and x.dtype == torch.bool for x in args[1])
        else:
            waits = VALUE_TAGS & set(operator.tags)
        if waits:
            raise RuntimeError(f"{operator} reads a value back")
        for declared, given in zip(operator._schema.arguments, args, strict=False):
            if declared.alias_info and declared.alias_info.is_write:
                self.overwritten += [(x, x.clone()) for x in tree_leaves(given)]
        result = operator(*args, **kwargs or {})
        if not (operator.is_view or torch.Tag.inplace_view in operator.tags):
            self.calls.append(
                (
                    operator,
                    *torch.utils._pytree.tree_map_only(
                        torch.Tensor, lambda x: x.detach(), (args, kwargs or {}, result)
                    ),
                )
            )
        return result

    def replay(self):
        self.replays += 1
        for operator, args, kwargs, result in self.calls:
            results = tree_leaves(operator(*args, **kwargs))
            for old, new in zip(tree_leaves(result), results, strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


class WithoutHost(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function in HOST_CALLS:
            raise RuntimeError(f"{function.__name__} copies between the host and the device")
        return function(*args, **kwargs or {})


@contextmanager
def simulated_graphs():
    """Gives the list of all graphs that are captured."""
    graphs = []

    @contextmanager
    def capture(_):
        graph = Capture()
        try:
            with torch.random.fork_rng([]), graph, WithoutHost():
                yield graph.replay
            graphs.append(graph)
        finally:
            for tensor, before in reversed(graph.overwritten):
                tensor.data.copy_(before)

    with patch.multiple(
        "cvlnm.runtime.graphs", capture=capture, new_pool=object, on_side_stream=nullcontext
    ):
        yield graphs
