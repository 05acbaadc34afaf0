"""Compiled loops that reshape trees."""
