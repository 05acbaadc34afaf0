"""Metrics, intervals, budgets, and the overlap between sets of rows."""
