"""The REST routes, and the OpenAPI document that describes every JSON route."""
