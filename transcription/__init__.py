"""Both papers' equations, written plainly, as the yardstick for the package's fast paths.

Nothing here calls the package's layers. It only reads a `CaptionModel`'s weights, so that
gradients land on the same tensors. Each caption has its own copy of its image, padding is computed
and then masked, and only attention keys and values are computed before the time loop.
"""
