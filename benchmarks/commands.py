"""Wall time, CPU time and peak memory of the everyday commands, small and large, beside a bare start.

Run: python benchmarks/commands.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPEATS = 3
AROMATWIN = [sys.executable, "-m", "aromatwin.lab.cli"]
LONG = ["--set", "search.stop_early=false", "--set"]


def many_liquids(count):
    names = [f"liquid{number}" for number in range(count)]
    lines = ["[liquids]"]
    lines += [
        f"{name} = {{ psat_pa = {300 * (n + 1)}, molar_volume_ml = {60 + 5 * n} }}"
        for n, name in enumerate(names)
    ]
    lines += ["[pot.start_ml]", *(f"{name} = {4 / count}" for name in names)]
    lines += [
        "[target.blend]",
        *(f"{name} = {2 * (n + 1) / count / (count + 1)}" for n, name in enumerate(names)),
    ]
    return "\n".join(lines)


def measure(command, folder):
    times_s, cpu_s = [], []
    for _ in range(REPEATS):
        start_s = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, command
        times_s.append(time.perf_counter() - start_s)
        cpu_s.append(usage.ru_utime + usage.ru_stime)
    return statistics.median(times_s), statistics.median(cpu_s), usage.ru_maxrss / 1024


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "twenty.toml").write_text(many_liquids(20), encoding="utf-8")
        for label, command in {
            "python -c 'import numpy'": [sys.executable, "-c", "import numpy"],
            "--help": [*AROMATWIN, "--help"],
            "run ternary, with its report": [*AROMATWIN, "run", "ternary"],
            "the same for 30 cycles": [*AROMATWIN, "run", "ternary", *LONG, "search.max_cycles=30"],
            "the same for 100 cycles": [*AROMATWIN, "run", "ternary", *LONG, "search.max_cycles=100"],
            "20 liquids for 30 cycles": [*AROMATWIN, "run", "twenty.toml", *LONG, "search.max_cycles=30"],
            "resume of a finished run": [*AROMATWIN, "resume", "results/ternary-1"],
        }.items():
            print(
                "{:32}{:6.2f} s{:6.2f} s of CPU{:6.0f} MB".format(label, *measure(command, folder)),
                flush=True,
            )
