"""How far a result may be from its reference. docs/checks.md says how the limits were chosen."""

# The largest difference from the CPU's double precision, as a share of the largest value. For random
# numbers it is the distance from their distribution.
TOLERANCES = {"fp32": 2e-4, "fp16": 1e-2, "bf16": 4e-2, "distribution": 5e-3, "exact": 0.0}

_KINDS = {
    "float64": "fp32",
    "float32": "fp32",
    "float16": "fp16",
    "bfloat16": "bf16",
    "complex128": "fp32",
    "complex64": "fp32",
    "complex32": "fp16",
}
_FP8 = 0.25  # it has two or three bits


def tolerance(dtype: str) -> float:
    """The limit for a type, by torch's name of it. Integers must be equal."""
    return _FP8 if dtype.startswith("float8") else TOLERANCES[_KINDS.get(dtype, "exact")]
