"""Changes that need approval: holds them back, shows them for review, and publishes them to a canary or to everyone."""
