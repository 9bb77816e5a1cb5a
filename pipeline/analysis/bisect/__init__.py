"""The search for the commit that brought a change."""
