"""Which code a variant changes, and how much of it the tests ran."""
