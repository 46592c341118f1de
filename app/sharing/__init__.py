"""Sharing on the hub itself, which makes it a reader server for people who have no other."""
