"""Odd rows. A sharp density ranks them poorly, because its spikes add up and it remembers its rows."""
