"""Elasticsearch as the back end that puts passages forward. The release's own code and files then score them."""
