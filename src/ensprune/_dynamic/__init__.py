"""Dynamic selection: other members for each row, by how they did on similar rows."""
