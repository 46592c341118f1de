"""Looking after a hub: backups, retention, the static export, and the move to PostgreSQL."""
