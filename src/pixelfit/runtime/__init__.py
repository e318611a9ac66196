"""What every layer needs of the machine: threads, progress, errors, files and devices."""
