"""Choosing a model, and saying honestly how good it is."""
