"""Restoring a backup, without what has been withdrawn since it was made."""
