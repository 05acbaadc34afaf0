"""Write a tree model for another runtime."""
