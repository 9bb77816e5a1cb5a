"""Running the rounds."""
