"""Matrices of rows, taken a block at a time."""
