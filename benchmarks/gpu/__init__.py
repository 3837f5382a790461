"""All checks and timings of a GPU in one command. docs/speed.md describes it."""
