"""Trying a change before it goes live: `packhouse validate` and `packhouse plan`."""
