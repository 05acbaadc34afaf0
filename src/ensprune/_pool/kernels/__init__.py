"""Compiled loops over a pool's predictions."""
