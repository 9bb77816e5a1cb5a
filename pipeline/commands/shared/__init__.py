"""The flags and set-up steps that several commands have in common."""
