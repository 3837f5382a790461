"""Ways to run a decoder over time: teacher forcing, sampling and beam search."""
