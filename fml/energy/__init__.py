"""Unnormalised models p(x) = exp(-ψ(x)) / Z: objectives that fit them, and estimates of log Z."""
