"""Data sets and users' files: formats and checksums, but no models."""
