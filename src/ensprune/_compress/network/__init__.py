"""Small networks, as teachers and as students."""
