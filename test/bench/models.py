#!/usr/bin/env python3
"""Times whole models with random weights through torch.compile, in turns, and checks the results.

On CUDA they are in bf16 and are replayed as CUDA graphs; on the CPU they are in f32. The number in
a name is the batch. Each model gets a process of its own, and each back end starts with cold
caches.
"""

import argparse
import copy
import json
import os
import statistics
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import source_tree  # noqa: F401 (first: it finds the package)

# isort: split
import clang_for_inductor  # noqa: F401
import supervisor
import torch
from contestants import by_torch_clock, compiled_by
from llama import LLAMA_1B, LLAMA_135M, Llama
from measure import prepare

BATCHES = {
    "cuda": {"resnet50": (1, 64), "bert": (1, 64), "prefill": (1, 16), "decode": (1, 16)},
    "cpu": dict.fromkeys(("resnet50", "bert", "prefill", "decode"), (1, 8)),
}


def build(kind, batch, device, layers):
    if kind == "resnet50":
        from torchvision import models

        images = torch.randn(batch, 224, 224, 3).permute(0, 3, 1, 2)
        return models.resnet50().to(memory_format=torch.channels_last), [images]
    if kind == "bert":
        import transformers

        config = transformers.BertConfig(num_hidden_layers=layers or 12, return_dict=False)
        return transformers.BertModel(config), [torch.randint(config.vocab_size, (batch, 128))]
    sizes = LLAMA_1B if device == "cuda" else LLAMA_135M
    positions = torch.arange(sizes.context)[-1 if kind == "decode" else 0 :].clone()
    tokens = torch.randint(sizes.vocabulary, (batch, len(positions)))
    return Llama(sizes._replace(layers=layers or sizes.layers), batch), [tokens, positions]


def first(results):
    return results[0] if isinstance(results, tuple) else results


def seconds_in_dynamo():
    """So far in this process, without those of its back ends."""
    spent = torch._dynamo.utils.calculate_time_spent()
    return spent.get("entire_frame_compile", 0) - spent.get("backend_compile", 0)


class Contestant:
    def __init__(self, name, model, arguments, device):
        self.run = model if name == "eager" else compiled_by(name, model, device)
        self.arguments, traced, start = arguments, seconds_in_dynamo(), time.perf_counter()
        self.call()
        torch.get_device_module(device).synchronize()
        self.first_call, self.replay = time.perf_counter() - start, self.call
        self.tracing = seconds_in_dynamo() - traced
        if device == "cuda":
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self.call()
            self.replay = self.graph.replay

    def call(self):
        self.result = first(self.run(*self.arguments))


def compile_all(case, names, options, announce):
    """The contestants, a function that gives a result's error, and how much of that is allowed."""
    device = prepare(options.device == "cuda")
    torch.manual_seed(0)
    with torch.device(device):
        model, arguments = build(case.group, case.sizes["batch"], device, options.layers)
    model.eval()
    if device == "cuda":
        model, arguments = (
            model.bfloat16(),
            [x.bfloat16() if x.is_floating_point() else x for x in arguments],
        )
    wide = [x.float() if x.is_floating_point() else x for x in arguments]
    reference = first(copy.deepcopy(model).float()(*wide))

    def error(result):
        return ((result - reference).norm() / reference.norm()).item()

    allowed, contestants = 2 * error(first(model(*arguments))) + 1e-4, {}
    for name in names:
        announce(name)
        contestants[name] = Contestant(name, model, arguments, device)
    return contestants, error, allowed


def measure(case, names, options, announce):
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.join(options.turns.folder, case.name)
    with options.turns.together():
        contestants, error, allowed = compile_all(case, names, options, announce)
    samples = {name: [] for name in names}
    with options.turns.alone():
        for name in names * options.rounds:
            announce(name)
            samples[name].append(by_torch_clock(options.device, contestants[name].replay, 1))
    entries = {
        name: {
            "status": "ok" if error(contestant.result) <= allowed else "wrong",
            "message": f"relative error {error(contestant.result):.2g}, of {allowed:.2g} allowed",
            "ms": statistics.median(samples[name]) * 1e3,
            "first_call_s": contestant.first_call,
            "tracing_s": contestant.tracing,
        }
        for name, contestant in contestants.items()
    }
    return {"entries": entries}


def rows(names, options):
    def job(case, backends, announce):
        return measure(case, backends, options, announce)

    cases = [
        SimpleNamespace(name=name, group=kind, sizes={"batch": int(batch or 1)})
        for name in names
        for kind, _, batch in [name.partition("-")]
    ]
    for first in range(0, len(cases), options.jobs):
        some = cases[first : first + options.jobs]
        yield from supervisor.rows_of_several(len(some), job, some, options.backends.split(","), 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        help="such as resnet50-1, bert-64, prefill-1, decode-16; eight by default",
    )
    add("--device", choices=BATCHES, default="cpu")
    add("--backends", default="kopt,inductor", help="some of kopt,inductor,eager")
    add("--layers", type=int, help="fewer layers, for a quick look")
    add("--rounds", type=int, default=7)
    add("--jobs", type=int, default=1, help="models that compile at once, which slows first calls")
    add("--json", type=Path, metavar="FILE", help="also write a line of JSON for each model")
    options = parser.parse_args()
    every = [f"{kind}-{n}" for kind, batches in BATCHES[options.device].items() for n in batches]

    with tempfile.TemporaryDirectory() as folder, open(options.json or os.devnull, "w") as log:
        options.turns = supervisor.Turns(folder)
        for row in rows(options.names or every, options):
            print(json.dumps(row), file=log, flush=True)
            for backend, entry in row["entries"].items():
                layout = "{ms:10.3f} ms, first call {first_call_s:5.1f} s, Dynamo {tracing_s:.1f} s"
                times = layout.format(**entry) if "ms" in entry else ""
                print(
                    f"{row['name']:12} {backend:9}{times}  {entry['status']}: {entry['message']}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
