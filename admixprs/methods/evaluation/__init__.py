"""The accuracy of scores: arrays in, estimates with intervals out."""
