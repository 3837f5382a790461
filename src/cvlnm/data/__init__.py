"""Captions, vocabularies, Visual Genome and the generated demo."""
