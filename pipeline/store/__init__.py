"""What is kept on disk: recordings, and the output folder."""
