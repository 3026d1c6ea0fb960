"""What the processor that Numba compiles for can do, and the tile shapes that follow from it."""

from numba.core import codegen, config

# LLVM lists a feature only if the operating system also saves its registers.
_listed = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = frozenset(name[1:] for name in _listed.split(",") if name.startswith("+"))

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
