"""Batches, objectives, the reward and the training loop."""
