"""The drafter, the deliberator and the layers that they share."""
