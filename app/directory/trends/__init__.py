"""Aggregating shares into articles, topics and rankings."""
