"""The one form that every library's trees are read into."""
