"""One SELECT, in several dialects."""
