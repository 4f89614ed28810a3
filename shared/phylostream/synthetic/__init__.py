"""Image editors and family generators, for training, calibration and the demo."""
