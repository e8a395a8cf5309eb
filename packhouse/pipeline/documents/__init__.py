"""Documents: `collect` reads them into one table, and `split` turns that table's history into passages."""

from packhouse.pipeline.documents.collect import CollectedDocuments, collect
from packhouse.pipeline.documents.split import split

__all__ = ["CollectedDocuments", "collect", "split"]
