"""Scores and diagnostics of captions."""
