"""The batch side: a package for each stage of a build, the runner that calls them, and the operator's tools."""
