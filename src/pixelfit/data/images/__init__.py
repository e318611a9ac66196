"""Image files: from their bytes to the pixels that a viewer shows."""
