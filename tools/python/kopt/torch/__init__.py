"""The back end of `torch.compile(model, backend="kopt")`. docs/python.md is its manual."""

from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition

from .decompositions import decompositions
from .export import export
from .partition import Partition, log
from .record import record
from .whole import keep_attention_whole

__all__ = ["backend", "compile_aten", "export"]


def compile_aten(module: Any, options: dict[str, Any] | None = None) -> Any:
    """A callable for a functional graph of ATen ops."""
    settings = dict(options or {})
    save = settings.pop("save", None)
    return Partition(module).compile(settings, save).forward


def backend(module: Any, example_inputs: Any, options: dict[str, Any] | None = None) -> Any:
    """The option "save" names a folder for the graphs' MLIR, and "tune" the seconds for each graph.

    The others are the compiler's.
    """
    keep_attention_whole(module)
    try:
        recorded = record(module)
    except (NotImplementedError, RuntimeError) as reason:
        log.debug("tracing through AOTAutograd, for %s", reason)
    else:
        return compile_aten(recorded, options)
    return aot_autograd(
        fw_compiler=lambda graph, _: make_boxed_func(compile_aten(graph, options)),
        decompositions=decompositions(),
        partition_fn=min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
    )(module, example_inputs)
