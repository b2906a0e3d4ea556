"""The GAN family: a generator rewarded by a learned likelihood."""

METHODS = ("fml", "dfm", "gan")
