"""How soon a default run reaches the validation accuracy at which an earlier release's ends.

python -m tests.benchmarks.time_to_accuracy EARLIER_CHECKOUT PRESET [OUT]

The two train side by side. Times are the processor's, from the start of each command.
"""

import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil


def curve(checkout, preset, out):
    """List the seconds and the accuracy at each validation."""
    command = [sys.executable, "-u", "-m", "engine", "train", "--model", preset, "--out", out]
    points = []
    with psutil.Popen(
        command, cwd=checkout, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as trainer:
        for line in trainer.stdout:
            if found := re.search(r"validation .* accuracy ([\d.]+)%", line):
                points.append((sum(trainer.cpu_times()[:2]), float(found[1])))
    assert trainer.returncode == 0, line
    return points


if __name__ == "__main__":
    earlier, preset, *out = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        runs = Path(scratch, "earlier"), Path(*out or [scratch], preset).resolve()
        before, now = pool.map(curve, (earlier, "."), [preset] * 2, runs)
    seconds, target = before[-1]
    last_below = max(time for time, accuracy in now if accuracy < target)
    reached = min((time for time, _ in now if time > last_below), default=float("inf"))
    print(f"{preset}: the earlier default ends at {target}% after {seconds:.0f} s")
    print(f"Reached for good after {reached:.0f} s ({reached / seconds:.2f} of that time)")
    print(f"Today's ends at {now[-1][1]}% after {now[-1][0]:.0f} s")
