"""Everything that a caller can ask of a release, with the traces, sessions and memories that go with it."""
