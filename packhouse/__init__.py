"""Packhouse: cited, budgeted, permission-aware context packs for AI agents."""

import os
from pathlib import Path

__version__ = "0.3.0"

# Set on import, because each library reads its switch when it is first imported.
os.environ.update(
    DO_NOT_TRACK="1",
    DBT_SEND_ANONYMOUS_USAGE_STATS="false",
    GX_ANALYTICS_ENABLED="false",
    HF_HUB_DISABLE_TELEMETRY="1",
    ORT_DISABLE_TELEMETRY="1",
)


def bundled(name: str) -> Path:
    """Where a top-level folder of the repository (`dbt`, `expectations`) lies, in a wheel or in a checkout."""
    package = Path(__file__).parent
    return (package / "bundle" if (package / "bundle").is_dir() else package.parent) / name
