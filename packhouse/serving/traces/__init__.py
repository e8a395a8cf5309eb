"""Recording how each pack was made, and making it again."""
