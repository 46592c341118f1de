"""Read-only queries behind the public pages and documents."""
