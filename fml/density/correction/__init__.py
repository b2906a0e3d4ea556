"""The Fenchel correction f in p = q exp(f) / Z."""
