"""Write a model for another runtime."""
