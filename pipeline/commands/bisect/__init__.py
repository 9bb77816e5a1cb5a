"""`bisect`: find the commit that brought a change."""
