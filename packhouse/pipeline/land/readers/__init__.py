"""One module for each kind of source. Each fills a `RawTable` with the source's rows."""
