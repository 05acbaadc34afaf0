"""Export to one C file."""
