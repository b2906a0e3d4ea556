"""A density for tables: a normalised proposal times a bounded Fenchel correction."""
