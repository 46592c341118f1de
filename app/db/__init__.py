"""The engine, transactions, migrations and SQL that runs alike on SQLite and PostgreSQL."""
