"""Part-of-speech tags, module labels and ConceptNet triplets."""
