"""Shows the results: in the terminal, and as text, pictures and pages. It imports only `pipeline.model`."""
