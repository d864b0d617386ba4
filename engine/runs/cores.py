"""How many runs this machine can train at once."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from engine.errors import InputError, option
from engine.runs.config import Config

_SECONDS_WATCHED = 0.15
_BYTES_A_RUN = 2**30
_CONTAINER_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def free_cores() -> int:
    """Count the idle cores that this process may use, as far as memory allows. At least 1."""
    import psutil  # late: only a sweep needs it

    busy = psutil.cpu_percent(_SECONDS_WATCHED, percpu=True)
    ours = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(busy))
    limits = [
        sum(1 - percent / 100 for core, percent in enumerate(busy) if core in ours),
        psutil.cpu_count(logical=False) or len(busy),  # a core's second thread adds little
        psutil.virtual_memory().available // _BYTES_A_RUN,
    ]
    with suppress(OSError, ValueError):  # there is no container, or its quota is "max"
        quota, period = map(int, _CONTAINER_QUOTA.read_text().split())
        limits.append(quota / period)
    return max(1, round(min(limits)))


def chosen_jobs(jobs: object = None) -> int | None:
    """Check how many runs a person wants at once. `TREELENS_JOBS` says so for every sweep."""
    given = (os.environ.get("TREELENS_JOBS") or None) if jobs is None else jobs
    if given is None:
        return None
    if not str(given).isdecimal() or int(str(given)) < 1:
        name = "TREELENS_JOBS" if jobs is None else option("jobs")
        raise InputError(f"{name} must be a whole number from 1 up, not {given!r}")
    return int(str(given))


def runs_at_once(configs: Sequence[Config], jobs: int | None, spare_cores: int = 0) -> int:
    """Choose how many of these runs to train side by side, unless `jobs` says."""
    if jobs is not None or len(configs) < 2:
        return min(jobs or 1, len(configs))
    if any(config.device != "cpu" or config.settings.threads == 0 for config in configs):
        return 1  # each takes the whole GPU, or every core
    threads = max(config.settings.threads for config in configs)
    return max(1, min(len(configs), (free_cores() - spare_cores) // threads))
