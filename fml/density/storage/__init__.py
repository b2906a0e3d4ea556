"""The model file. Opening it runs no code."""
