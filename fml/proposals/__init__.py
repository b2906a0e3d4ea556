"""Normalised densities over a domain's points, which can be drawn from and, some of them, can learn."""
