"""Running the stages in order on a candidate. `build.build` is the entry point."""
