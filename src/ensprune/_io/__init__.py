"""Tables and models on disk. Import the module that you need: each is slow to load."""
