"""Compile recorded launches for a GPU that is not here, and print what each kernel needs as JSON lines.

Usage: python compile_gpu.py LAUNCHES.json CAPABILITY
"""

import json
import re
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from kentroid.backends.gpu.search import MARK_ROWS
from kentroid.backends.gpu.tile import tiling_for


def describe(kernel):
    with tempfile.TemporaryDirectory() as folder:
        (binary := Path(folder, "kernel.cubin")).write_bytes(kernel.asm["cubin"])
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", binary], text=True)
    registers, spilled = map(int, re.search(r"REG:(\d+) STACK:(\d+)", usage).groups())
    instructions = set(re.findall(r"^\s*(?:@!?%\w+\s+)?([a-z]\w*\.[\w.:]+)", kernel.asm["ptx"], re.MULTILINE))
    return {
        "name": kernel.name,
        "shared": kernel.metadata.shared,
        "registers": registers,
        "spilled": spilled,
        "instructions": sorted(instructions),
    }


def main(path, capability):
    target = GPUTarget("cuda", int(capability), 32)
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: 0, get_current_stream=lambda _: 0, get_current_target=lambda: target
        )
    )
    for module, name, arguments, options in json.loads(Path(path).read_text()):
        arguments = [torch.empty(1, dtype=getattr(torch, a)) if isinstance(a, str) else a for a in arguments]
        if "COLUMNS" in options:  # it was recorded on another card
            options |= tiling_for(options["DEPTH"], target.arch // 10) | (
                {"ROWS": MARK_ROWS} if name == "_mark" else {}
            )
        kernel = getattr(import_module(module), name).warmup(*arguments, grid=(1,), **options)
        print(json.dumps(describe(kernel) | {"options": options}))


if __name__ == "__main__":
    main(*sys.argv[1:])
