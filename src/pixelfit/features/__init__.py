"""Images to rows."""
