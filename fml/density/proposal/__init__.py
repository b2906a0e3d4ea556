"""The normalised proposal q: autoregressive networks in several orders, and a Gaussian mixture."""
