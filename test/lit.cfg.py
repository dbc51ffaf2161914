"""The lit suites. Run `lit -v build/test`, or name a folder or a file under it."""

import os
from pathlib import Path

import lit.formats

config.name = "kopt"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "bench", "package", "python"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = f"{config.build_dir}/test"

config.environment = dict(os.environ)
config.environment["PATH"] = os.pathsep.join(
    [f"{config.build_dir}/bin", f"{config.llvm_dir}/bin", os.environ["PATH"]]
)
config.environment["KOPT_CACHE_DIR"] = ""  # no test reads or writes the user's store and cache
config.environment.pop("KOPT_STORE", None)
config.substitutions += [
    ("%{root}", str(Path(__file__).parent.parent)),
    ("%{build}", config.build_dir),
    ("%{llvm}", config.llvm_dir),
]
if config.sanitizers:
    config.available_features.add("sanitizers")
    config.environment.pop("VK_INSTANCE_LAYERS", None)
if "VK_INSTANCE_LAYERS" in config.environment:
    config.available_features.add("vulkan-validation")
for tool in ("ptxas", "spirv-val", "glslangValidator", "qemu-aarch64", "clang"):
    if lit.util.which(tool, config.environment["PATH"]):
        config.available_features.add(tool)
