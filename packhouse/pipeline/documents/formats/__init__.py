"""One module for each document format. Each converts a file to Markdown."""
