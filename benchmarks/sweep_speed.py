"""A sweep's throughput, its gain from a second worker, and how its time and memory grow with its size.

    python benchmarks/sweep_speed.py workers [--runs 100]
    python benchmarks/sweep_speed.py size [--runs 1000] [--cycles 20]

`workers` times the command with one worker and two, beside the same runs in a bare loop. `size` times `--runs`
and ten times as many. Times include start-up and the page. On a busy machine, trust only those of the CPU.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from threadpoolctl import threadpool_limits

from aromatwin.lab.runs.simulate import simulate
from aromatwin.lab.sweeps.plan import load_sweep

SWEEP = """
scenario = "ternary"
[set]
search = {{ strategy = "{strategy}", max_cycles = {cycles}, stop_early = false }}
[vary]
moves.step_ml = [0.1, 0.3]
"""


def timed(path, runs, workers):
    """Seconds of wall clock and of CPU, and the most memory that any one process held, in MB."""
    out = path.with_name(f"{runs}-{workers}")
    command = ["sweep", path, "--out", out, "--targets", runs // 2, "--workers", workers]
    started, peak, cpu_s = time.perf_counter(), 0, {}
    with psutil.Popen(
        [sys.executable, "-m", "aromatwin.lab.cli", *map(str, command)], stdout=subprocess.DEVNULL
    ) as parent:
        while parent.poll() is None:
            with suppress(psutil.Error):
                for process in (parent, *parent.children()):
                    peak = max(peak, process.memory_info().rss)
                    cpu_s[process.pid] = sum(process.cpu_times()[:2])
            time.sleep(0.1)
    if parent.returncode:
        sys.exit("The sweep failed.")
    wall_s = time.perf_counter() - started
    print(
        f"{runs:,} runs, {workers} worker(s): {wall_s:.1f} s, {sum(cpu_s.values()):.1f} s of CPU, "
        f"{cpu_s[parent.pid]:.1f} of it outside the workers, {runs / sum(cpu_s.values()):.1f} runs a CPU second, "
        f"{peak / 1e6:.0f} MB"
    )
    return wall_s, sum(cpu_s.values())


def bare_loop(path, runs):
    sweep = load_sweep(path, runs // 2)
    threadpool_limits(1)
    simulate(sweep.scenario(0, 0))
    started = time.process_time()
    for trial in range(sweep.trials):
        for setting in range(2):
            simulate(sweep.scenario(setting, trial))
    cpu_s = time.process_time() - started
    print(f"Bare loop: {runs / cpu_s:.1f} runs a CPU second")
    return cpu_s


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["workers", "size"])
    parser.add_argument("--runs", type=int)
    parser.add_argument("--cycles", type=int, default=20)
    parser.add_argument("--strategy", default="signal")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "speed.toml")
        path.write_text(SWEEP.format(**vars(options)), encoding="utf-8")
        if options.what == "workers":
            runs = options.runs or 100
            bare_s = bare_loop(path, runs)
            (one_s, one_cpu_s), (two_s, two_cpu_s) = (timed(path, runs, workers) for workers in (1, 2))
            print(
                f"CPU over the bare loop's: one worker {one_cpu_s / bare_s:.2f}, two {two_cpu_s / bare_s:.2f}."
            )
            print(f"By the wall clock, two workers are {one_s / two_s:.2f} times as fast as one.")
        else:
            runs = options.runs or 1000
            small_s, large_s = (timed(path, size, 1)[1] for size in (runs, 10 * runs))
            print(f"Ten times the runs take {large_s / small_s:.1f} times the CPU.")


if __name__ == "__main__":
    main()
