"""The lit suite: every .mlir file below here. Run it, or part of it, from build/test."""

import os
from pathlib import Path

import lit.formats

if not hasattr(config, "tazza_tools_dir"):
    lit_config.fatal("name tests by their path in the build folder, as in build/test/Dialect")

config.name = "Tazza"
config.test_format = lit.formats.ShTest(execute_external=False)
config.test_source_root = str(Path(__file__).parent)
config.suffixes = [".mlir"]
config.excludes = ["Inputs", "caller.mlir", "python", "unit"]

# RUN lines use tazza-opt and tazza-run, and LLVM's FileCheck, not and split-file.
config.environment["PATH"] = os.pathsep.join(
    [config.tazza_tools_dir, config.llvm_tools_dir, config.environment["PATH"]]
)
# A test must compile, not find an earlier run's object.
config.environment["TAZZA_CACHE_DIR"] = ""
