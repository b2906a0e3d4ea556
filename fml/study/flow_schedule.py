"""The schedule that both flow baselines follow, free of either framework."""

RATES = (2e-3, 6e-4, 2e-4)
"""Each is used, from the best state so far, until validation rows stop gaining."""
PATIENCE_EPOCHS = 6
BATCH_SIZE = 256
MAX_GRADIENT_NORM = 5.0
