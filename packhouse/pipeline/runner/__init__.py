"""Runs the stages of a build in order, on a candidate. `build.build` is the entry point."""
