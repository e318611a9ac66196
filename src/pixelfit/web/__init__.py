"""Pages that pixelfit serves to a browser on the same machine."""
