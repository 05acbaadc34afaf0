"""Keep some of an ensemble's members."""
