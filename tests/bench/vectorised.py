"""Keeps benchmarks from timing scalar code, which inductor falls back to without a word."""

import sys

from torch._inductor.cpu_vec_isa import pick_vec_isa


def require_vector_code() -> None:
    if not pick_vec_isa():
        sys.exit(
            "Inductor cannot vectorise here. With conda-forge's PyTorch, set LD_PRELOAD to its libsleef.so, "
            "and TORCHINDUCTOR_CACHE_DIR to a new folder."
        )
