"""What the rules that publish results add to them: provenance, a model card, and no paths."""
