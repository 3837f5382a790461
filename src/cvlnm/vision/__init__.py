"""Photos, the detector and the feature store."""
