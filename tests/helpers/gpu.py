"""`python -m benchmarks.gpu` runs the tests that have this mark."""

import pytest
import torch

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
