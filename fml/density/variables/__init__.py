"""What the proposal models: for each variable a discrete state and then, for a number, a density."""
