"""Tells the processor what will be read soon. Compiled callers get `cache.pxd` instead of this."""


def prefetch(entry: float) -> None:
    """Takes an entry of a column, as in `prefetch(weight[link])`. Compiled, it is not read."""
