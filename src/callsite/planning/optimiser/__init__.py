"""Picking one option for each site, exactly. It knows nothing of statistics or of prices."""
