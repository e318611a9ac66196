"""Folders: what their arrangement says, and which reader each path calls for."""
