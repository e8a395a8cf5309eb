"""Choosing torch's kernels for embedding on a CPU."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class OneDnnLinear(TorchFunctionMode):  # type: ignore[misc]
    """Send float32 linear layers to oneDNN. torch sends them to MKL, which leaves AVX-512 unused on AMD processors."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.linear and args[0].is_cpu and torch.backends.mkldnn.is_available():
            return func(args[0].to_mkldnn(), *args[1:], **(kwargs or {})).to_dense()
        return func(*args, **(kwargs or {}))
