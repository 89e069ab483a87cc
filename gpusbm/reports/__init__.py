"""Results in words, for the command line, `print` and notebooks alike."""
