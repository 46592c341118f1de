"""What an account follows, and the timeline that it reads."""
