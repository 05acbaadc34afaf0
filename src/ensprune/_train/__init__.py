"""Train an ensemble on a table."""
