"""The Python package, as its users call it."""

import contextlib
import gc
import io
import multiprocessing
import os
import signal
import tempfile
import threading
import unittest
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gram

FUNCTIONS = """
same = function(matrix[double] X) return (matrix[double] Y) { Y = X }
bump = function(matrix[double] X, double by = 1) return (matrix[double] X) { X[1,1] = X[1,1] + by }
both = function(int a, string b) return (string b, int a) {}
"""
FOREVER = 'print("started"); i = 0; while (TRUE) { i = i + 1 }'


def multiply() -> tuple[float, bool]:
    """The answer, and whether the process has threads to help it."""
    total = gram.Gram().eval("X = matrix(1, 300, 300); sum(exp(X %*% X - 300))")
    return total, len(list(Path("/proc/self/task").iterdir())) >= 3


class Values(unittest.TestCase):
    def setUp(self) -> None:
        self.g = gram.Gram()
        self.g.eval(FUNCTIONS)

    def test_scalars_and_lists_come_back_as_they_went(self) -> None:
        for value in (
            True,
            -(2**63),
            0.5,
            "é\udcff",
            [],
            [1, ["a"]],
            {"a": 1.5, "b": {"c": False}},
        ):
            self.g["v"] = value
            self.assertEqual(repr(self.g["v"]), repr(value))
        for scalar, value in ((np.int8(3), 3), (np.float32(0.5), 0.5), (np.bool_(True), True)):
            self.g["v"] = scalar
            self.assertEqual(repr(self.g["v"]), repr(value))

    def test_arrays_are_shared_and_never_written(self) -> None:
        x = np.arange(6.0).reshape(2, 3)
        y = self.g.call("same", x)
        self.assertTrue(np.shares_memory(x, y))
        self.assertFalse(y.flags.writeable)
        bumped = self.g.call("bump", x, by=7)
        self.assertEqual((x[0, 0], bumped[0, 0]), (0, 7))
        bumped[0, 0] = 8  # a fresh result is the caller's

    def test_a_variable_cannot_be_changed_through_its_array(self) -> None:
        self.g.eval("X = matrix(1, 2, 2)")
        x = self.g["X"]
        self.assertFalse(x.flags.writeable)
        self.g.eval("X[1, 1] = 5")
        self.assertEqual(x[0, 0], 1)

    def test_other_layouts_and_types_are_converted(self) -> None:
        x = np.arange(12.0).reshape(3, 4)
        unaligned = np.frombuffer(b"\0" + x.tobytes(), offset=1).reshape(3, 4)
        for given in (x.T, x[::-1, ::2], x.astype(">f8"), x.astype("f4"), x.astype("i2"), x > 4):
            assert_array_equal(self.g.call("same", given), given)
        assert_array_equal(self.g.call("same", unaligned), x)
        assert_array_equal(self.g.call("same", x[0]), x[0][:, None])
        assert_array_equal(self.g.call("same", np.ma.masked_equal([1, 2], 2)), [[1], [np.nan]])
        self.assertEqual(self.g.call("same", np.empty((0, 3))).shape, (0, 3))

    def test_single_precision_shares_float32(self) -> None:
        g = gram.Gram(precision="single")
        g["X"] = x = np.ones((2, 2), np.float32)
        self.assertTrue(np.shares_memory(g["X"], x))
        self.assertEqual(g.eval("X + 1").dtype, np.float32)

    def test_csr_is_shared(self) -> None:
        a = sparse.random(300, 200, 0.01, "csr", random_state=1)
        back = self.g.call("same", a)
        self.assertTrue(np.shares_memory(back.data, a.data))
        self.assertTrue(np.shares_memory(back.indices, a.indices))
        assert_array_equal(back.toarray(), a.toarray())
        assert_allclose(self.g.call("rowSums", self.g.hold(a)), a.sum(axis=1))
        g = gram.Gram(dense=True)
        g["A"] = a
        assert_array_equal(g["A"], a.toarray())

    def test_other_sparse_matrices_are_converted(self) -> None:
        untidy = sparse.csr_array(([1, 2, 3], [2, 0, 2], [0, 3, 3]), (2, 3))
        for given in (untidy, untidy.copy().tocsc(), untidy.copy().todok()):
            assert_array_equal(self.g.call("colSums", given) @ np.eye(3), [[2, 0, 4]])
        assert_array_equal(untidy.indices, [2, 0, 2])

    def test_unfit_values_are_refused(self) -> None:
        endless: list[object] = []
        endless.append(endless)
        for value, error in (
            (None, TypeError),
            ({1: 2}, TypeError),
            (np.ones(2, complex), TypeError),
            (np.ones((2, 2, 2)), ValueError),
            (2**63, OverflowError),
            (endless, RecursionError),
            (gram.Gram().hold(1), ValueError),
            (sparse.csr_array(([1.0], [7], [0, 1]), (1, 3)), gram.Error),
        ):
            with self.subTest(error=error), self.assertRaises(error):
                self.g["v"] = value

    def test_a_frame_can_be_passed_on(self) -> None:
        frame = self.g.eval("as.frame(matrix(4, 3, 2))")
        self.assertIn("3x2", repr(frame))
        self.assertEqual(self.g.call("nrow", frame), 3)

    def test_an_array_lives_as_long_as_it_is_needed(self) -> None:
        x = np.ones((2, 2))
        watch = weakref.ref(x)
        self.g["X"] = x
        self.g["Y"] = kept = self.g["X"]
        del x, self.g
        gc.collect()
        self.assertEqual(kept.sum(), 4)
        del kept
        self.assertIsNone(watch())


class Sessions(unittest.TestCase):
    def test_calls(self) -> None:
        g = gram.Gram()
        g.eval(FUNCTIONS + 'source("nn/layers/relu.dml") as relu')
        self.assertEqual(g.call("both", 1, b="x"), ("x", 1))
        assert_array_equal(g.call("relu::forward", np.array([[-1.0, 2]])), [[0, 2]])
        assert_allclose(g.call("solve", 2 * np.eye(2), np.ones(2)), [[0.5], [0.5]])
        self.assertIn("solve(", g.help("solve"))

    def test_variables_form_a_mapping(self) -> None:
        g = gram.Gram()
        g.update(a=1, b=2)
        self.assertIsNone(g.eval("c = a + b"))
        del g["a"]
        self.assertEqual(dict(g), {"b": 2, "c": 3})
        self.assertRaises(KeyError, lambda: g["a"])
        g.reset()
        self.assertEqual(len(g), 0)

    def test_options(self) -> None:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "two.dml").write_text("two = function() return (int n) { n = 2 }")
            (folder / "main.dml").write_text('source("two.dml") as t; n = t::two() * $k; b = $b')
            g = gram.Gram(lib=folder, args={"k": 4, "b": True})
            g.load(folder / "main.dml")
        self.assertEqual(dict(g), {"n": 8, "b": True})
        self.assertEqual(*(gram.Gram(seed=3).eval("sum(rand(rows=2, cols=2))") for _ in "ab"))
        self.assertRaises(ValueError, gram.Gram, device="abacus")

    def test_an_error_has_its_place_and_leaves_the_variables(self) -> None:
        g = gram.Gram()
        g["X"] = np.ones((2, 3))
        with self.assertRaisesRegex(gram.Error, r"(?s)model:2:.*2x3.*X = X %\*% X"):
            g.eval("a = 1\nX = X %*% X", "model")
        self.assertEqual((g["a"], g["X"].shape), (1, (2, 3)))

    def test_output_and_pictures(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            gram.Gram().eval('print("one"); plot(seq(1, 3), title="Line"); print("two")')
        self.assertRegex(printed.getvalue(), r"(?s)^one\n +Line\n.*└.*\ntwo\n$")
        pictures: list[str] = []
        gram.Gram(display=pictures.append).eval("imshow(diag(seq(1, 3)))")
        self.assertRegex(pictures[0], "^<svg ")

    def test_a_callback_that_raises_ends_the_run(self) -> None:
        g: gram.Gram = gram.Gram(output=lambda _: g.eval("1"))
        self.assertRaisesRegex(RuntimeError, "callback", g.eval, FOREVER)
        self.assertEqual(g.eval("1 + 1"), 2)


class Threads(unittest.TestCase):
    def run_until(self, stop: Callable[[gram.Gram], Any], error: type[BaseException]) -> None:
        """The other thread can act only if the GIL is free."""
        started = threading.Event()
        g = gram.Gram(output=lambda _: started.set())
        g["kept"] = 1
        with ThreadPoolExecutor() as pool:
            pool.submit(lambda: started.wait() and stop(g))
            self.assertRaises(error, g.eval, FOREVER)
        self.assertEqual(g.eval("kept + 1"), 2)

    def test_interrupt(self) -> None:
        self.run_until(gram.Gram.interrupt, gram.Error)

    def test_ctrl_c(self) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        self.run_until(lambda _: os.kill(os.getpid(), signal.SIGINT), KeyboardInterrupt)

    def test_threads_may_share_an_interpreter(self) -> None:
        g = gram.Gram()
        with ThreadPoolExecutor(4) as pool:
            sums = pool.map(lambda n: g.call("cumsum", np.ones(n))[-1, 0], range(1, 300))
        self.assertEqual(list(sums), list(range(1, 300)))

    def test_a_forked_process_can_compute(self) -> None:
        gram.set_threads(3)
        self.assertEqual(multiply(), (90000, True))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            for _ in range(3):
                self.assertEqual(pool.apply_async(multiply).get(60), (90000, True))


if __name__ == "__main__":
    unittest.main()
