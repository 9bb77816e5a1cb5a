"""What each kind of project builds and runs."""
