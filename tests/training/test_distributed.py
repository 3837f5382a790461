from functools import partial

import numpy as np

from cvlnm.runtime.launcher import launch
from tests.helpers.distributed_work import gradients_of_an_epoch


def test_two_processes_give_the_gradients_of_one(index):
    alone = gradients_of_an_epoch(index)
    together = launch(partial(gradients_of_an_epoch, index, micro_batches=3), 2, on_gpus=False)
    parts = [[len(photos) for photos in step["photos"]] for step in together.values()]
    assert parts == [[3, 2], [2, 2], [4, 4], [1, 1]] * 2
    assert alone["scst", 5, 0]["gradients"]["deliberator.output.weight"].any()
    for name, step in alone.items():
        for weight, expected in step["gradients"].items():
            found = together[name]["gradients"][weight]
            np.testing.assert_allclose(found, expected, 1e-7, 1e-10, err_msg=f"{name} {weight}")
