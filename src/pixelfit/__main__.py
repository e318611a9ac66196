"""`python -m pixelfit` is the `pixelfit` command."""

from pixelfit.cli import main

main()
