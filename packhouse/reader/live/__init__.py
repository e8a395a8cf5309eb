"""Live changes: what is written between builds, and how it combines with what the sources say."""
