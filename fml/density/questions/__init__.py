"""Conditionals and marginals of a fitted density. They all come from `inference.infer`."""
