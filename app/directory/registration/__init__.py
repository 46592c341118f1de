"""Joining and leaving the directory: reading a server's documents and acting on them."""
