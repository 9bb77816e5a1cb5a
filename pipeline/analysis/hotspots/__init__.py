"""From profiles to the lines that explain a change."""
