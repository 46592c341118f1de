"""What runs when. Due times and leases are in the database, so the scheduler only ticks."""
