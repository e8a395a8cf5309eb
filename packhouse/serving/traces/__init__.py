"""Records how each pack was made, and replays it."""
