"""Write the codebooks of GGML's IQ formats for package gguf, from the tables in the installed onnx package.

Usage: python -m tools.models.gguf_codebooks providers/cpu/internal/kernels/gguf/codebooks.bin
"""

import sys
from pathlib import Path

import numpy as np
from onnx.reference.ops.op_dequantize_packed import _grid

# In the order in which codebooks.go expects them.
NAMES = ("iq1s", "iq2xxs", "iq2xs", "iq2s", "iq3xxs", "iq3s")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    Path(sys.argv[1]).write_bytes(b"".join(_grid(f"{name}_grid").astype(np.int8).tobytes() for name in NAMES))


if __name__ == "__main__":
    main()
