"""`history`: what happened to the base branch's speed, commit by commit."""
