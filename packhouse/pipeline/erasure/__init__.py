"""The parts of an erasure: finding what belongs to a row, and clearing copies. `build.erasure` runs them in order."""
