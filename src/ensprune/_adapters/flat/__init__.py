"""Tree ensembles of every library, in one flat form."""
