"""Time work that is shared between this process and a server that it started."""

import time
from collections.abc import Callable
from typing import NamedTuple

import psutil


class Seconds(NamedTuple):
    wall: float
    own: float
    """This process's processor time."""
    server: float
    """The processor time of its child processes."""

    @property
    def processor(self) -> float:
        return self.own + self.server


def timed(work: Callable[[], object]) -> Seconds:
    servers = psutil.Process().children()

    def now() -> tuple[float, float, float]:
        return time.perf_counter(), time.process_time(), sum(sum(one.cpu_times()[:2]) for one in servers)

    before = now()
    work()
    return Seconds(*(end - start for start, end in zip(before, now(), strict=True)))
