"""Imports an ONNX model with gram, and runs it on NumPy arrays."""

import math
import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx


class RefusedError(Exception):
    """gram ended with a message, while importing or while running."""


def run_gram(gram: str, *arguments: str | Path) -> str:
    done = subprocess.run(
        [*shlex.split(gram), *arguments], capture_output=True, text=True, check=False, timeout=60
    )
    if done.returncode == 1 and "error: " in done.stderr and "Sanitizer" not in done.stderr:
        raise RefusedError(done.stderr)
    assert done.returncode == 0, f"exit status {done.returncode}: {done.stderr}"
    return done.stdout


def import_file(gram: str, path: Path, folder: Path) -> str:
    """Gives the text of the module."""
    run_gram(shlex.quote(shlex.split(gram)[0]), "onnx", "import", path, "-o", folder)
    return (folder / "model.dml").read_text()


def import_model(gram: str, model: onnx.ModelProto, folder: Path) -> str:
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return import_file(gram, folder / "model.onnx", folder)


def as_matrix(tensor: np.ndarray) -> np.ndarray:
    shape = np.shape(tensor)
    return np.asarray(tensor, np.float64).reshape(math.prod(shape[:1]), math.prod(shape[1:]))


def declared_shapes(module: str) -> list[list[str]]:
    """The sizes of the outputs, as the module's comment gives them."""
    lists = re.findall(r"^#   gives .* \[(.*)\]$", module, re.MULTILINE)
    return [sizes.split(", ") if sizes else [] for sizes in lists]


def save_inputs(folder: Path, inputs: Sequence[np.ndarray]) -> list[str]:
    """Gives the DML that reads each."""
    for i, tensor in enumerate(inputs):
        np.save(folder / f"x{i}.npy", as_matrix(tensor))
    return [f'read("{folder}/x{i}.npy")' for i in range(len(inputs))]


def forward(
    gram: str, folder: Path, inputs: Sequence[np.ndarray], sizes: Sequence[int] = ()
) -> list[np.ndarray]:
    """Runs the model that was imported into the folder."""
    outputs = [f"y{i}" for i in range(len(declared_shapes((folder / "model.dml").read_text())))]
    arguments = ["model::load()", *save_inputs(folder, inputs), *map(str, sizes)]
    script = [
        f'source("{folder}/model.dml") as model',
        f"[{', '.join(outputs)}] = model::forward({', '.join(arguments)})",
        *(f'write({name}, "{folder}/{name}.npy")' for name in outputs),
    ]
    run_gram(gram, "-s", ";\n".join(script))
    return [np.load(folder / f"{name}.npy") for name in outputs]
