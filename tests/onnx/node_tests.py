#!/usr/bin/env python3
"""Run the onnx package's node tests for the operators that docs/onnx.md lists.

Each must give the right values and shapes, or be refused for a reason that the page gives.
"""

import argparse
import copy
import itertools
import re
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from harness import RefusedError, as_matrix, declared_shapes, forward, import_model
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

PAGE = Path(__file__).resolve().parents[2] / "docs" / "onnx.md"
FLOATS = {onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16}
EXCLUSIONS = {
    "other types": r"support: .*(the type |not tensors)",
    "Resize, not nearest": r"support: .*Resize with mode=",
    "Dropout in training": r"Dropout in training mode",
    "AveragePool, disputed": r"runtimes disagree",
    "opset before 7": r"support: opset [1-6] ",
    "large integers": r"which this precision cannot hold exactly",
}


def documented_operators() -> set[str]:
    listing = PAGE.read_text().split("## Operators")[1].split("```")[1]
    return set(listing.split())


def as_array(value: np.ndarray | onnx.TensorProto) -> np.ndarray:
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def freeze(model: onnx.ModelProto, inputs: list[np.ndarray]) -> list[int]:
    """Makes constants of all inputs but the first, as shapes and axes are in most models."""
    while len(inputs) > 1:
        name = model.graph.input.pop().name
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(inputs.pop()), name))
    return []


def free(model: onnx.ModelProto, inputs: list[np.ndarray]) -> list[int]:
    """Frees the first input's sizes as well. Gives those that its matrix does not tell."""
    freeze(model, inputs)
    is_shape = model.graph.node[0].op_type == "ConstantOfShape"
    if is_shape or not (inputs and isinstance(inputs[0], np.ndarray) and inputs[0].size):
        return []
    sizes = model.graph.input[0].type.tensor_type.shape.dim
    freed = [(axis, size.dim_value) for axis, size in enumerate(sizes) if size.dim_value > 1]
    for axis, _ in freed:
        sizes[axis].dim_param = f"size{axis}"
    hidden = [value for axis, value in freed if axis > 0]
    return hidden if len(hidden) > 1 else []


FORMS: dict[str, Callable[[onnx.ModelProto, list[np.ndarray]], list[int]]] = {
    "given": lambda model, inputs: [],
    "frozen": freeze,
    "free": free,
}


def check(gram: str, case: TestCase, form: str, folder: Path) -> None:
    assert case.model and case.data_sets
    for given, outputs in case.data_sets:
        model = copy.deepcopy(case.model)
        inputs = [as_array(x) for x in given]
        size_arguments = FORMS[form](model, inputs)
        module = import_model(gram, model, folder)
        results = forward(gram, folder, inputs, size_arguments)
        for got, output, sizes in zip(results, outputs, declared_shapes(module), strict=True):
            wanted = as_array(output)
            for size, right in zip(sizes, np.shape(wanted), strict=True):
                assert not size.isdigit() or int(size) == right, f"the shape is not {sizes}"
            # Gram does not round each step to 16 bits, as the reference does.
            slack = 4e-3 if wanted.dtype.name.endswith("float16") else 1e-6
            np.testing.assert_allclose(
                got.astype(np.float64), as_matrix(wanted), case.rtol, slack, strict=True
            )


def outcome(gram: str, case: TestCase, form: str) -> str:
    try:
        with tempfile.TemporaryDirectory() as folder:
            check(gram, case, form, Path(folder))
    except (RefusedError, AssertionError, ValueError) as problem:
        for reason, pattern in EXCLUSIONS.items():
            if isinstance(problem, RefusedError) and re.search(pattern, str(problem)):
                return f"refused: {reason}"
        print(f"{case.name}, {form}: {problem}")
        return "failed"
    return "passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gram", help="the program, with any options")
    parser.add_argument("part", nargs="?", default="", help="of the names of the tests to run")
    parser.add_argument("--form", choices=[*FORMS, "mixed"], default="given", help="of the inputs")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    operators = documented_operators()
    forms = itertools.cycle(FORMS if options.form == "mixed" else [options.form])
    counts: Counter[tuple[str, str]] = Counter()
    for case in collect_testcases():
        assert case.model
        graph = case.model.graph
        if options.part in case.name and {node.op_type for node in graph.node} <= operators:
            types = {value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]}
            kind = "floats" if types & FLOATS else "others"
            counts[kind, outcome(options.gram, case, next(forms))] += 1
    for (kind, result), count in sorted(counts.items()):
        print(f"{count:4} on {kind} {result}")
    return int(not counts or any(result == "failed" for _, result in counts))


if __name__ == "__main__":
    sys.exit(main())
