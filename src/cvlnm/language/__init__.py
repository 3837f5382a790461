"""Part-of-speech tags, module labels and ConceptNet triplets."""

LONGEST_NGRAM = 4
"""CIDEr-D counts n-grams of up to this many words."""
