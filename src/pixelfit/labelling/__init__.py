"""From unlabelled photos to labels and a model, with a classifier that learns from every answer."""
