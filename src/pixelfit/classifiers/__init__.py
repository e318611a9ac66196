"""The four families, on plain arrays."""
