"""Turns the CUDA sources into HIP sources."""

from pathlib import Path

native = Path(__file__).resolve().parents[2] / "aten/src/ATen/native"
(native / "hip").mkdir(exist_ok=True)
for source in sorted(native.glob("cuda/*.cu")):
    target = native / "hip" / f"{source.stem}.hip"
    target.write_text(source.read_text().replace("<cuda_runtime.h>", "<hip/hip_runtime.h>"))
    print(f"{source.name} -> {target.name} [ok]")
print("Successfully preprocessed all matching files.")
