"""Times the workflow's code against plain baselines. docs/speed.md has the method."""
