"""Gaussian mixtures whose components are the particles of nonlinear SVGD."""
