"""How it is SHOWN. Sees only pipeline.model."""
