"""Export whisper-tiny and flan-t5-small with optimum, each merged and not: seq2seq.py FOLDER.

optimum needs an older transformers than the other scripts: see need_optimum in .ci/setup.sh.
"""

import functools
import shutil
import sys
from pathlib import Path

import torch
from optimum.exporters.onnx import main_export


def main() -> None:
    torch.set_num_threads(1)
    # optimum is written for the exporter that used to be PyTorch's default.
    torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
    for name, repository, task in (
        ("whisper", "openai/whisper-tiny", "automatic-speech-recognition-with-past"),
        ("t5", "google/flan-t5-small", "text2text-generation-with-past"),
    ):
        merged = Path(sys.argv[1]) / name
        main_export(repository, merged, task=task, do_validation=False, library_name="transformers", framework="pt")
        shutil.copytree(
            merged,
            merged.with_name(f"{name}-unmerged"),
            ignore=shutil.ignore_patterns("*_merged.onnx"),
            copy_function=lambda source, link: Path(link).hardlink_to(source),
        )


if __name__ == "__main__":
    main()
