"""JavaScript, Python, Java and Go."""
