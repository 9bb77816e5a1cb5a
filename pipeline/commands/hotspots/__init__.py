"""`hotspots`: profile the working tree, or compare two profiles."""
