"""Compiled loops that train a study's learners."""
