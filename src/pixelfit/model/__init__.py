"""The saved model: prediction, and its file."""
