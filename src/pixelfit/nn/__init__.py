"""Layers, losses and gradient checks."""
