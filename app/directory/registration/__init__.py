"""Joining and leaving: reading a server's documents and acting on what they say."""
