"""Background jobs and their scheduler. Due times and leases are in the database; the scheduler only ticks."""
