"""Moderation: decisions on servers, reports, restrictions, and the console's queries."""
