"""Errors, threads, progress and the few helpers that every layer needs."""
