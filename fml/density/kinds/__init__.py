"""Column kinds. Each takes a user's cells to floating-point values, with NaN for a missing cell, and back."""
