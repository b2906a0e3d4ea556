"""Fitting an energy to data, and the inference that follows."""
