#!/usr/bin/env python3
"""Times kopt and its peers on the workloads, in turns, and checks every result that it times.

It uses the package in this tree, with the library in build/ unless KOPT_LIBRARY names another.
The exit status is 1 if one of kopt's results is wrong.
"""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import source_tree  # noqa: F401 (first: it finds the package)

# isort: split
import clang_for_inductor  # noqa: F401
import compilers
import everyday
import supervisor
import workloads
from table import Table

SUITES = workloads.SUITES | everyday.SUITES
PEERS = ("eager", "inductor", "tuned", "xla", "library", "iree", "kopt-torch")


def parse_options():
    def words(text):
        return [word for word in text.split(",") if word]

    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="workloads and groups; all by default")
    add("--target", dest="targets", type=words, default=["cpu"], help="one, or several with commas")
    add("--suite", choices=SUITES, help="by default the one for the targets")
    add("--peers", type=words, default=[], help=f"all (but tuned), or some of {','.join(PEERS)}")
    add("--no-kopt", action="store_true", help="time only the peers")
    add("--dialect", choices=compilers.GRAPHS, default="ktensor", help="what kopt is given")
    add("--option", action="append", default=[], metavar="NAME=VALUE", help="a compiler option")
    add("--tune", type=float, default=0, metavar="SECONDS", help="also time kopt after tuning")
    add("--naive", action="store_true", help="tune from the empty schedule")
    add("--seed", type=int, help="draw other shapes")
    add("--scale", type=words, default=["1"], metavar="F,...", help="shares of the size, as 1/16")
    add("--half", choices=("bf16", "f16"), default="bf16", help="the type of bf16 arguments")
    add("--cap", type=int, metavar="N", help="cut each size to at most N")
    add("--size", type=words, default=[], metavar="NAME=N,...", help="set sizes by their letters")
    add("--dynamic", type=words, default=[], help="sizes to leave dynamic: letters, first or all")
    add("--rounds", type=int, default=7, help="samples of each contestant")
    add("--seconds", type=float, default=0.4, help="a contestant takes no more samples after this")
    add("--jobs", type=int, default=1, help="workloads that compile at once; timings take turns")
    add("--timeout", type=float, default=20, help="seconds for one step of kopt's")
    add("--compile-only", action="store_true", help="with kopt and IREE; needs no device")
    add("--dump", type=Path, metavar="DIR", help="only write DIR/NAME.mlir")
    add("--vmfb", type=Path, metavar="DIR", help="keep IREE's modules here, and use those found")
    add("--iree-gpu", default="ampere", help="IREE's Vulkan target")
    add("--json", type=Path, metavar="FILE", help="also write a line of JSON for each workload")
    options = parser.parse_args()
    if options.tune and options.jobs > 1:
        parser.error("the tuner needs the machine to itself, so --tune takes no --jobs")
    options.settings = dict(setting.partition("=")[::2] for setting in options.option)
    options.families = list(dict.fromkeys(map(compilers.family, options.targets)))
    options.suite = SUITES[options.suite or ("cpu" if options.families == ["cpu"] else "gpu")]
    known = {*options.suite, *(workload.group for workload in options.suite.values())}
    if unknown := {*options.names} - known | {*options.peers} - {*PEERS, "all"}:
        parser.error(f"unknown workload, group or peer: {', '.join(sorted(unknown))}")
    return options


def choose_workloads(options):
    sizes = {name: int(size) for name, size in (pair.split("=") for pair in options.size)}
    for workload in options.suite.values():
        if not options.names or {workload.name, workload.group} & {*options.names}:
            workload = workload if options.seed is None else workload.drawn(options.seed)
            workload = (workload.capped(options.cap) if options.cap else workload).resized(sizes)
            workload = replace(workload, signature=workload.signature.replace("bf16", options.half))
            for share in options.scale:
                yield replace(workload.scaled(Fraction(share)), share=share)


def choose_contestants(options):
    names = [] if options.no_kopt else [f"kopt:{target}" for target in options.targets]
    variants = ["tune"] * bool(options.tune) + ["static"] * bool(options.dynamic)
    names += [f"{name}+{each}" for each in variants for name in names if not options.compile_only]
    for peer in PEERS:
        if peer in options.peers or (
            "all" in options.peers and peer not in ("tuned", "kopt-torch")
        ):
            iree = [f"iree-{family}" for family in options.families if family != "cuda"]
            names += iree if peer == "iree" else [] if options.compile_only else [peer]
    return names


def compile_only(workload, names, options, announce):
    entries = {}
    for name in names:
        announce(name)
        try:
            if name.startswith("kopt:"):
                facts = compilers.compile_with_kopt(workload, name[5:], options)[-1]
            else:
                compilers.compile_with_iree(compilers.IDLE, name[5:], options)
                facts = compilers.compile_with_iree(workload, name[5:], options)[-1]
            entries[name] = {"status": "ok", **facts}
        except Exception as error:
            entries[name] = supervisor.describe(error)
    return {"entries": entries}


def main():
    options = parse_options()
    chosen, names = list(choose_workloads(options)), choose_contestants(options)
    if options.dump:
        options.dump.mkdir(parents=True, exist_ok=True)
        for workload in chosen:
            (options.dump / f"{workload.name}.mlir").write_text(
                compilers.source_of(workload, options)
            )
        return 0
    measure = compile_only
    if not options.compile_only:
        from measure import measure

    def job(workload, names, announce):
        return measure(workload, names, options, announce)

    table = Table(names)
    with tempfile.TemporaryDirectory() as cache, open(options.json or os.devnull, "w") as log:
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", cache)
        options.turns, limit = supervisor.Turns(cache), options.timeout + options.tune
        for row in supervisor.rows_of_several(options.jobs, job, chosen, names, limit):
            print(json.dumps(row), file=log, flush=True)
            table.add(row)
    table.finish()
    entries = [pair for row in table.rows for pair in row["entries"].items()]
    return int(
        any(name.startswith("kopt") and entry["status"] == "wrong" for name, entry in entries)
    )


if __name__ == "__main__":
    sys.exit(main())
