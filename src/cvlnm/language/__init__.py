"""Part-of-speech tags, module labels and ConceptNet triplets."""

LONGEST_NGRAM = 4
"""CIDEr-D counts n-grams of up to this many words."""
LENGTH_SIGMA, SCALE = 6.0, 10.0
"""The width of CIDEr-D's penalty on a gap in length, and its factor."""
