"""Releases on object storage: the host that builds sends them, and each other host mirrors them."""
