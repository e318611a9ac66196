"""Attention: learnt queries pool an image's patch tokens, and one affine layer scores what they pooled.

Nothing is imported here, so that predicting loads `head` alone, and with it no optimiser.
"""
