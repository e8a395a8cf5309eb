"""The client-only install of Packhouse. It has `packhouse.client` and `packhouse.errors`."""
