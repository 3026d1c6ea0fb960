"""What the processor that Numba compiles for can do, and the tile shapes that follow from it."""

import ctypes
import sys

from llvmlite import binding
from numba import config


def _features() -> list[str]:
    if config.CPU_FEATURES is not None:
        return [name[1:] for name in config.CPU_FEATURES.split(",") if name.startswith("+")]
    try:
        # LLVM lists a feature only if the operating system also saves its registers.
        host = binding.get_host_cpu_features()
    except RuntimeError:  # it cannot tell on this system
        return []
    return [name for name in host if host[name] and (config.ENABLE_AVX or not name.startswith("avx"))]


FEATURES = frozenset(_features())

#: 32-bit lanes in a vector register.
LANES = 16 if "avx512bw" in FEATURES else 8 if "avx" in FEATURES else 4
REGISTERS = 32 if FEATURES & {"avx512bw", "neon"} else 16
#: Centres that a tile scores side by side.
PANEL = max(16, 2 * LANES)


def _byte_product() -> str | None:
    if "avx512vnni" in FEATURES and LANES == 16 or "avxvnni" in FEATURES and LANES == 8:
        return "vnni"
    if "avx2" in FEATURES:
        return "pairs"
    return "sdot" if "dotprod" in FEATURES else None


#: The instruction family that multiplies 8-bit integers, if there is one.
BYTE_PRODUCT = _byte_product()


def _amx_granted() -> bool:
    if not {"amx-tile", "amx-int8", "avx512vnni", "avx512bw"} <= FEATURES or sys.platform != "linux":
        return False
    # Linux lends the matrix registers only when asked: arch_prctl(ARCH_REQ_XCOMP_PERM, XTILEDATA).
    return bool(ctypes.CDLL(None).syscall(*map(ctypes.c_long, (158, 0x1023, 18))) == 0)


#: Whether long runs of rows can go to the matrix unit.
AMX = _amx_granted()
