"""Backups and restores, data retention, the static export, and the move to PostgreSQL."""
