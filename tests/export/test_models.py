"""The models that models.dml exports give Gram's outputs in ONNX Runtime, and once imported."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

GRAM = str(Path(sys.argv.pop(1)).resolve())
FIXED_BATCH = {"across_rows"}
NOT_IMPORTED = {"enlarged", "looked_up"}  # the importer lacks ConvTranspose and ArgMax


class Models(unittest.TestCase):
    folder: Path
    is_free: dict[str, bool]

    @classmethod
    def setUpClass(cls) -> None:
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = Path(scratch.name)
        printed = cls.gram(Path(__file__).with_name("models.dml").resolve())
        cls.is_free = {name: free == "TRUE" for name, free in map(str.split, printed.splitlines())}

    @classmethod
    def gram(cls, *arguments: str | Path) -> str:
        return subprocess.check_output([GRAM, *arguments], cwd=cls.folder, text=True)

    def matrix(self, name: str) -> np.ndarray:
        return np.loadtxt(self.folder / f"{name}.csv", delimiter=",", ndmin=2)

    def assert_gives_output(self, name: str, output: np.ndarray) -> None:
        expected = self.matrix(f"{name}.Y")
        self.assertEqual(output.shape, expected.shape)
        np.testing.assert_allclose(output, expected, rtol=1e-5, atol=1e-5)

    def test_batch_size_is_free_where_rows_are_independent(self) -> None:
        self.assertEqual({name for name, free in self.is_free.items() if not free}, FIXED_BATCH)

    def test_onnx_runtime_agrees(self) -> None:
        for name in self.is_free:
            with self.subTest(name):
                path = str(self.folder / f"{name}.onnx")
                onnx.checker.check_model(path, full_check=True)
                inputs = {"X": self.matrix(f"{name}.X").astype(np.float32)}
                (output,) = onnxruntime.InferenceSession(path).run(["Y"], inputs)
                self.assert_gives_output(name, output)

    def test_import_agrees(self) -> None:
        for name in self.is_free.keys() - NOT_IMPORTED:
            with self.subTest(name):
                self.gram("onnx", "import", f"{name}.onnx", "-o", name)
                script = f"""source("{name}/model.dml") as model
                    Y = model::forward(model::load(), read("{name}.X.csv"))
                    write(Y, "{name}.again.csv", format="csv")"""
                self.gram("-s", script)
                self.assert_gives_output(name, self.matrix(f"{name}.again"))

    def test_several_inputs_and_outputs(self) -> None:
        self.gram(
            "-s",
            """f = function(matrix[double] W, matrix[double] X, double s, matrix[double] Z)
                   return (matrix[double] X, int width, double total) {
                 X = X %*% W * s + Z; width = ncol(X); total = sum(X)
               }
               X = matrix(1, 1, 2)
               assert(exportONNX("f", list(matrix("1 2 3 4", 2, 2), X, 1, X), "f.onnx",
                                 inputs=list("X", "s", "Z")))""",
        )
        session = onnxruntime.InferenceSession(str(self.folder / "f.onnx"))
        self.assertEqual([port.name for port in session.get_outputs()], ["X:out", "total"])
        identity = np.eye(2, dtype=np.float32)
        cells, total = session.run(None, {"X": identity, "s": 10 * identity[:1, :1], "Z": identity})
        self.assertEqual(cells.tolist(), [[11, 20], [30, 41]])
        self.assertEqual(total.tolist(), [[102]])


if __name__ == "__main__":
    unittest.main()
