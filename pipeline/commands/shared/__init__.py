"""What several commands have in common: flags, options, and the steps from those to a request for the engine."""
