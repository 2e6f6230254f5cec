"""The capabilities of the processor that Numba compiles for.

A CPU name implies features that the feature list omits, and a hypervisor can mask any one of
them. So each capability is read from the assembly that LLVM emits for an operation that needs it.
"""

import os

import llvmlite.binding as llvm
from numba.core.registry import cpu_target

TRIPLE, CPU_NAME, _ALL_FEATURES = cpu_target.target_context.codegen().magic_tuple()

_BASELINE = "64bit cmov cx8 fxsr mmx sse sse2"
_AVX2 = f"{_BASELINE} sse3 ssse3 sse4.1 sse4.2 popcnt avx avx2 fma f16c bmi bmi2 lzcnt movbe"
_AVX512 = f"{_AVX2} avx512f avx512bw avx512cd avx512dq avx512vl"
# name: (the processor to tune for, the instruction sets)
TARGETS = {
    "avx2": ("x86-64-v3", _AVX2.split()),
    "avx2-vnni": ("x86-64-v3", f"{_AVX2} avxvnni".split()),
    "avx512": ("x86-64-v4", _AVX512.split()),
    "avx512-vnni": ("x86-64-v4", f"{_AVX512} avx512vnni".split()),
}
_USED_FEATURES = {feature for _, features in TARGETS.values() for feature in features}


def describe_target(name: str) -> dict[str, str]:
    """Return the environment variables that make Numba compile for one of `TARGETS`."""
    if not TRIPLE.startswith("x86_64"):
        raise ValueError(f"The target {name} is for x86-64, but this host is {TRIPLE}.")
    cpu_name, features = TARGETS[name]
    flags = (("+" if feature in features else "-") + feature for feature in sorted(_USED_FEATURES))
    return {"NUMBA_CPU_NAME": cpu_name, "NUMBA_CPU_FEATURES": ",".join(flags)}


def _restrict_features() -> tuple[str, str]:
    """Return the features to compile with, and a key that hosts share if they can run that code.

    With the features of no target disabled, the CPU name affects only the tuning.
    """
    flags = {flag[1:]: flag for flag in _ALL_FEATURES.split(",")}
    if not flags.keys() >= _USED_FEATURES:  # not x86, or the name decides some of the features
        return _ALL_FEATURES, f"{CPU_NAME} {_ALL_FEATURES}"
    if flags["avx512vnni"].startswith("+"):
        flags["avxvnni"] = "-avxvnni"
    used = ",".join(flags[feature] for feature in sorted(_USED_FEATURES))
    unused = (f"-{feature}" for feature in llvm.get_host_cpu_features().keys() - _USED_FEATURES)
    return ",".join([*sorted(unused), used]), used


FEATURES, FEATURE_KEY = _restrict_features()

_PROBE = """
define void @probe(<32 x i16>* %integers, <4 x half>* %halves, <4 x float>* %floats) {
  %x = load <32 x i16>, <32 x i16>* %integers
  %square = mul <32 x i16> %x, %x
  store <32 x i16> %square, <32 x i16>* %integers
  %y = load <4 x half>, <4 x half>* %halves
  %extended = fpext <4 x half> %y to <4 x float>
  store <4 x float> %extended, <4 x float>* %floats
  ret void
}
"""
_MACHINE = llvm.Target.from_triple(TRIPLE).create_target_machine(CPU_NAME, FEATURES)
_ASSEMBLY = _MACHINE.emit_assembly(llvm.parse_assembly(_PROBE))


def _detect_instruction_set() -> tuple[str, int]:
    registers = [("zmm", "AVX-512", 512), ("ymm", "AVX2", 256), ("xmm", "SSE2", 128)]
    for register, name, bits in [*registers, (".8h", "NEON", 128)]:
        if register in _ASSEMBLY:
            return name, bits
    return "baseline", 128


INSTRUCTION_SET, REGISTER_BITS = _detect_instruction_set()
# Without the instruction, LLVM calls a runtime function that the JIT cannot link.
HAS_FLOAT16_CONVERSION = "vcvtph2ps" in _ASSEMBLY or "fcvtl" in _ASSEMBLY

# LLVM splits a vector that is wider than a register, so tests can run any shape on any host.
VECTOR_BITS = int(os.environ.get("FASTCLUST_VECTOR_BITS", REGISTER_BITS))
if VECTOR_BITS not in (128, 256, 512):
    raise ValueError(f"FASTCLUST_VECTOR_BITS is {VECTOR_BITS}. Use 128, 256 or 512, or unset it.")
