"""Runs random programs under `kopt-run --check`, and shrinks one failure of each kind.

A failure is saved as a file that `kopt-run --check --cases FILE` runs again.
"""

import argparse
import os
import re
import select
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from generator import KINDS, generate
from shrink import shrink

BATCH = 50  # the most programs in one process
TOO_SLOW = "there was no answer in time"
PAST_LIMITS = re.compile(
    "the schedule (needs|stages) .* local memory|larger than the device's|loop inside a scan's"
    "|more than the device's maxMemoryAllocationSize"
)


@dataclass
class Outcome:
    passed: bool
    output: str

    @property
    def complaint(self):
        lines = [line for line in self.output.splitlines() if not line.startswith("check ")]
        message = next((line for line in lines if "error: " in line), lines[-1] if lines else "")
        return message.split("error: ")[-1]

    @property
    def kind(self):
        """The complaint, without what differs from program to program."""
        return re.sub(r"<.*>|\d+", "_", self.complaint.split(" elements:")[0])[:100]


def misses_estimate(output):
    """Such a result is within the worst case. The estimate is for models, where errors average."""
    return bool(re.search(r"error: .*by an estimated bound$", output, re.MULTILINE))


def lines_of(process, timeout):
    while select.select([process.stdout], [], [], timeout)[0]:
        if not (line := process.stdout.readline()):
            yield f"error: kopt-run ended with status {process.wait()}\n"
            return
        yield line.decode(errors="replace")
    yield f"error: {TOO_SLOW}\n"


def run_process(command, programs, timeout):
    """Yields outcomes until the programs end, or the process does."""
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        file.write("// -----\n".join(map(str, programs)))
        file.flush()
        process = subprocess.Popen(
            [*command, "--cases", file.name],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
        )
        with process, closing(lines_of(process, timeout)) as lines:
            try:
                output, left = "", len(programs)
                for line in lines:
                    if not line.endswith((": case passed\n", ": case failed\n")):
                        output += line
                        continue
                    yield Outcome(line.endswith("passed\n") or misses_estimate(output), output)
                    output, left = "", left - 1
                    if not left:
                        return
                yield Outcome(False, output)
            finally:
                process.kill()


def compile_alone(command, program, timeout):
    try:
        done = subprocess.run(
            command,
            input=str(program),
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return Outcome(False, f"error: {TOO_SLOW}\n")
    return Outcome(not done.returncode, f"{done.stderr}error: status {done.returncode}\n")


def run(command, programs, timeout):
    """Yields an outcome for each program."""
    if "--emit=object" in command:
        yield from (compile_alone(command, program, timeout) for program in programs)
        return
    done = 0
    while done < len(programs):
        with closing(run_process(command, programs[done:], timeout)) as outcomes:
            for outcome in outcomes:
                done += 1
                yield outcome


def save_failure(options, command, seed, program, outcome):
    def first_that_fails(programs):
        nonlocal outcome
        with closing(run(command, programs, options.timeout)) as outcomes:
            for candidate, new in zip(programs, outcomes):
                if not new.passed and new.kind == outcome.kind:
                    outcome = new
                    return candidate
        return None

    if outcome.kind != TOO_SLOW:
        program = shrink(program, first_that_fails)
    options.out.mkdir(parents=True, exist_ok=True)
    path = options.out / f"{options.target.split(',')[0]}-{seed}.mlir"
    complaints = [line for line in outcome.output.splitlines() if not line.startswith("check ")]
    path.write_text(str(program) + "".join(f"// {line}\n" for line in complaints[:8]))
    return path


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    built = Path(__file__).parents[2] / "build"
    parser.add_argument("--count", type=int, default=100, help="of programs")
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--kopt-run", default=str(built / "bin/kopt-run"), help="with any options")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=[*KINDS], help="of ops")
    parser.add_argument("--schedules", type=float, default=0.7, help="the share that is random")
    parser.add_argument("--jobs", "-j", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="when to stop")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for one program")
    parser.add_argument("--shrink", type=int, default=1, help="how many failures of each kind")
    parser.add_argument("--out", type=Path, default=built / "fuzz", help="where failures go")
    parser.add_argument("--huge", action="store_true", help="only compile, at a model's sizes")
    parser.add_argument("--print", action="store_true", help="write the programs, and run nothing")
    return parser.parse_args()


def main():
    options = parse_options()
    command = [*shlex.split(options.kopt_run), "--check", f"--target={options.target}"]
    if options.huge:
        compiler = command[0].removesuffix("run") + "opt"
        command = [compiler, command[-1], "--emit=object", "-o", os.devnull]
    seeds = range(options.seed, options.seed + options.count)
    deadline = time.monotonic() + options.seconds

    def program_of(seed):
        if options.huge:
            return generate(seed, options.kinds, 0, budget=1 << (22 + seed % 7))
        return generate(seed, options.kinds, options.schedules)

    def within_limits(seed, outcome):
        """A random schedule that does not fit the device is rightly refused. The default must."""
        if outcome.passed or options.huge or not PAST_LIMITS.search(outcome.complaint):
            return outcome
        print(f"seed {seed}: again with default schedules, since {outcome.complaint}", flush=True)
        return [*run(command, [generate(seed, options.kinds, 0)], options.timeout)][0]

    def run_batch(batch):
        if time.monotonic() > deadline:
            return []
        with closing(run(command, [*map(program_of, batch)], options.timeout)) as outcomes:
            in_time = takewhile(lambda _: time.monotonic() < deadline, batch)
            return [
                (seed, within_limits(seed, outcome)) for seed, outcome in zip(in_time, outcomes)
            ]

    if options.print:
        print("// -----\n".join(str(program_of(seed)) for seed in seeds), end="")
        return 0
    totals, failures = Counter(), {}
    size = max(1, min(BATCH, len(seeds) // options.jobs))
    with ThreadPoolExecutor(options.jobs) as pool:
        for outcomes in pool.map(
            run_batch, (seeds[i : i + size] for i in range(0, len(seeds), size))
        ):
            for seed, outcome in outcomes:
                totals["passed" if outcome.passed else "failed"] += 1
                for count, word in re.findall(
                    r"(\d+) (elements,|exact|NaN|loosely)", outcome.output
                ):
                    totals[word] += int(count)
                if not outcome.passed:
                    print(f"seed {seed}: {outcome.complaint}", flush=True)
                    failures.setdefault(outcome.kind, []).append((seed, outcome))
    for kind, failed in failures.items():
        print(f"{len(failed)} x {kind}; seeds {[seed for seed, _ in failed[:12]]}", flush=True)
        for seed, outcome in failed[: options.shrink]:
            print(
                f"    {save_failure(options, command, seed, program_of(seed), outcome)}", flush=True
            )
    shares = (
        f"{totals[w] / max(totals['elements,'], 1):.0%} {w}" for w in ("exact", "NaN", "loosely")
    )
    print(f"{totals['elements,']} elements: {', '.join(shares)} bounded")
    print(f"{totals['passed']} passed, {totals['failed']} failed")
    return int(totals["failed"] > 0 or not totals["passed"])


if __name__ == "__main__":
    sys.exit(main())
