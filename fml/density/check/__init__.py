"""Comparing a table with a model's samples: where they differ, the model is wrong."""
