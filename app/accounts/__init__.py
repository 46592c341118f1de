"""Users, passwords, API tokens and OAuth grants."""
