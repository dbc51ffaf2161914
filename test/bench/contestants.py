"""What gets timed. A contestant compiles when it is made, and then has

facts           what is known of its compilation
time(repeats)   the mean seconds of that many calls
results()       those of its latest call, as PyTorch tensors
"""

import argparse
import functools
import time

import kopt
import numpy as np
import torch
from case import PROGRAMS, as_list
from compilers import IDLE, compile_with_iree, compile_with_kopt, family, source_of
from torch_programs import LIBRARIES

SPINS = (200_000, 800_000, 3_200_000)  # cycles for each call
BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def by_host_clock(call, repeats, finish=lambda: None):
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    finish()
    return (time.perf_counter() - start) / repeats


def by_torch_clock(device, call, repeats):
    if device == "cpu":
        return by_host_clock(call, repeats)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    # The card spins while the calls are queued, so the time that Python takes stays out.
    for cycles in SPINS:
        torch.cuda._sleep(cycles * repeats)
        start.record()
        for _ in range(repeats):
            call()
        end.record()
        is_queued = not start.query()
        end.synchronize()
        if is_queued:
            break
    return start.elapsed_time(end) / 1e3 / repeats


def from_bits(array, like, device):
    bits = np.array(array, order="C").view(f"i{like.itemsize}")
    return torch.from_numpy(bits).view(like).to(device)


class Kopt:
    def __init__(self, case, target, options):
        target, _, variant = target.partition("+")
        if variant == "static":
            options = argparse.Namespace(**vars(options) | {"dynamic": []})
        program, artifact, self.facts = compile_with_kopt(case.workload, target, options)
        self.case, self.function = case, kopt.Function(artifact, None, lambda: program)
        self.family = family(target)
        self.arguments = [self.place(x) for x in case.arguments]
        self.out = [self.place(x) for x in case.poisoned_results()]
        if variant == "tune":
            self.tune(target, options)
        self.facts["first_call_ms"] = by_host_clock(self.call, 1) * 1e3

    def tune(self, target, options):
        def program():
            source = source_of(self.case.workload, options)
            made = kopt.Program(source, target, options=options.settings)
            if options.naive:
                made.set_schedule("")
            return made

        self.function = kopt.Function(program().load(), None, program)
        start = time.perf_counter()
        kernels = self.function.tune(*self.arguments, seconds=options.tune)
        self.facts["tune_seconds"] = time.perf_counter() - start
        self.facts["tuned"] = [kernel._asdict() for kernel in kernels]

    def place(self, tensor):
        return (
            self.function.upload(tensor.cpu())
            if self.family == "vulkan"
            else tensor.to(self.family)
        )

    def call(self):
        self.function(*self.arguments, out=self.out)

    def time(self, repeats):
        if self.family == "vulkan":
            return self.function.time(*self.arguments, out=self.out, repeats=repeats)
        return by_torch_clock(self.family, self.call, repeats)

    def results(self):
        if self.family != "vulkan":
            return [x.to(self.case.device) for x in self.out]
        found = zip(self.out, self.case.results)
        return [from_bits(x.numpy(), dtype, self.case.device) for x, (_, dtype) in found]


@functools.cache
def _started_backend(name, device):
    """A compiler's start-up is not part of any one program's first call."""
    if name == "kopt":
        from kopt.torch import backend
    else:
        backend = "inductor"
    torch.compile(lambda x: x * 3, backend=backend)(torch.ones(64, device=device))
    return backend


def compiled_by(name, function, device, dynamic=False):
    mode = {"mode": "max-autotune-no-cudagraphs"} if name == "tuned" else {}
    # Dynamo keeps what it compiles with the code object, so each gets one of its own. Code
    # with no file would go through one shared wrapper, and run eagerly after eight compilations.
    fresh = eval(compile("lambda *x: function(*x)", __file__, "eval"), {"function": function})
    backend = _started_backend(name.removesuffix("-torch"), device)
    return torch.compile(fresh, backend=backend, dynamic=dynamic, **mode)


class Torch:
    def __init__(self, case, name, options):
        self.case, self.function = case, PROGRAMS[case.name]
        if name == "library":
            self.function = LIBRARIES[case.name](case.arguments[0])
        elif name != "eager":
            self.function = compiled_by(name, self.function, case.device, bool(options.dynamic))
        self.facts = {"first_call_ms": by_host_clock(self.call, 1) * 1e3}

    def call(self):
        self.out = None
        self.out = self.function(*self.case.arguments)

    def time(self, repeats):
        return by_torch_clock(self.case.device, self.call, repeats)

    def results(self):
        return as_list(self.out)


class Xla:
    def __init__(self, case, name, options):
        import jax

        jax.config.update("jax_platforms", case.device)
        import jax_programs

        self.case, self.wait = case, jax.block_until_ready
        narrowed = [x.int() if x.dtype == torch.int64 else x for x in case.arguments]
        self.arguments = self.wait([jax.dlpack.from_dlpack(x) for x in narrowed])
        start = time.perf_counter()
        self.function = jax.jit(jax_programs.PROGRAMS[case.name]).lower(*self.arguments).compile()
        self.facts = {"compile_ms": (time.perf_counter() - start) * 1e3}

    def call(self):
        self.out = self.function(*self.arguments)
        if self.case.device == "cpu":
            self.wait(self.out)

    def time(self, repeats):
        def total(calls):
            return calls * by_host_clock(self.call, calls, lambda: self.wait(self.out))

        if self.case.device == "cpu":
            return total(repeats) / repeats
        # It has its own stream, so only the host's clock sees it. The wait at the end can take
        # longer than several calls, and is the same for both queues.
        calls = max(4 * repeats, 16)
        return max(total(2 * calls) - total(calls), 1e-9) / calls

    def results(self):
        return [torch.from_dlpack(x) for x in as_list(self.out)]


@functools.cache
def _iree_device(device):
    import iree.runtime as rt

    driver = rt.get_driver({"cpu": "local-task", "vulkan": "vulkan"}[device])
    return rt.Config(device=driver.create_default_device())


class Iree:
    """Its calls wait for the device, so the time of an idle call is taken off."""

    def __init__(self, case, name, options):
        device = name.removeprefix("iree-")
        self.case, self.config = case, _iree_device(device)
        self.idle, _ = self.load(IDLE, [torch.ones(2, 2)], device, options)
        self.call, self.facts = self.load(case.workload, case.arguments, device, options)

    def load(self, workload, tensors, device, options):
        import iree.runtime as rt

        code, facts = compile_with_iree(workload, device, options)
        instance, device = self.config.vm_instance, self.config.device
        module = rt.VmModule.copy_buffer(instance, code)
        context = rt.VmContext(instance, [*self.config.default_vm_modules, module])
        function, arguments = module.lookup_function(workload.name), rt.VmVariantList(len(tensors))
        for tensor in tensors:
            kind = {torch.bfloat16: "BFLOAT"}.get(tensor.dtype, "FLOAT")
            element = f"{kind if tensor.is_floating_point() else 'INT'}_{tensor.itemsize * 8}"
            view = device.allocator.allocate_buffer_copy(
                memory_type=rt.MemoryType.DEVICE_LOCAL,
                allowed_usage=rt.BufferUsage.DEFAULT,
                device=device,
                buffer=tensor.cpu().view(BITS[tensor.itemsize]).numpy(),
                element_type=getattr(rt.HalElementType, element),
            )
            arguments.push_ref(view)

        def call():
            self.out = rt.VmVariantList(4)
            context.invoke(function, arguments, self.out)

        return call, facts

    def time(self, repeats):
        idle = min(by_host_clock(self.idle, 1) for _ in range(4))
        return max(by_host_clock(self.call, repeats) - idle, 1e-9)

    def results(self):
        import iree.runtime as rt

        found = []
        for number, (_, dtype) in enumerate(self.case.results):
            view = self.out.get_as_object(number, rt.HalBufferView)
            array = rt.DeviceArray(self.config.device, view)
            array._get_raw_dtype = functools.partial(
                np.dtype, f"i{dtype.itemsize}"
            )  # it lacks bf16
            found.append(from_bits(array.to_host(), dtype, self.case.device))
        return found


def enter(name, case, options):
    """The contestant, or None if it has no program for this workload."""
    if name.startswith("kopt:"):
        return Kopt(case, name.removeprefix("kopt:"), options)
    if name == "library" and case.name not in LIBRARIES:
        return None
    if name.startswith(("xla", "iree")) and not case.workload.program:
        return None
    return (Iree if name.startswith("iree") else Xla if name == "xla" else Torch)(
        case, name, options
    )
