"""Users' code, traced once: kept as it was, checked for purity, and guarded."""
