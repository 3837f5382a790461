"""The few sizes that batches are padded to in fixed shapes, since each shape needs a graph."""

from collections.abc import Sequence

import numpy as np

BUCKETS = 4


class Buckets:
    """Chooses the padded sizes, as the quartiles of the size of a random batch's largest item.

    Each then serves about as many of the random batches.
    """

    def __init__(self, sizes: Sequence[int] | np.ndarray, multiple: int = 1) -> None:
        """Take all items' sizes. A bucket is rounded up to a `multiple`, except for the last."""
        ordered = np.sort(sizes)
        self._ordered = np.minimum(-(-ordered // multiple) * multiple, ordered[-1:])

    def holding(self, size: int, items: int) -> int:
        """Return the smallest bucket for a batch of `items` items whose largest has this size."""
        shares = (np.arange(1, BUCKETS + 1) / BUCKETS) ** (1 / items)
        buckets = self._ordered[np.ceil(shares * len(self._ordered)).astype(int) - 1]
        return int(buckets[buckets >= size][0])
