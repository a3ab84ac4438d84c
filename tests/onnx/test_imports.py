#!/usr/bin/env python3
# mypy: allow-untyped-defs, allow-untyped-calls
"""Whole models against ONNX Runtime, their gradients, and what the importer refuses.

test_imports.py 'build/gram OPTIONS' [UNITTEST_ARGUMENT...]
"""

import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from harness import (
    RefusedError,
    as_matrix,
    forward,
    import_file,
    import_model,
    run_gram,
    save_inputs,
)

GRAM = sys.argv.pop(1)
ROOT = Path(__file__).resolve().parents[2]
MODELS = Path(__file__).parent / "models"
RANDOM = np.random.default_rng(1)


def parse(graph, opset=20):
    """Inputs whose names start with `w` become weights."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]>\n{graph}')
    for value in [value for value in model.graph.input if value.name.startswith("w")]:
        cells = floats(*(size.dim_value for size in value.type.tensor_type.shape.dim)) / 2
        model.graph.initializer.append(onnx.numpy_helper.from_array(cells, value.name))
        model.graph.input.remove(value)
    return model


def example(name):
    return parse((MODELS / f"{name}.txt").read_text())


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def tokens(batch, length):
    mask = np.arange(length) <= RANDOM.integers(0, length, (batch, 1))
    return [RANDOM.integers(-11, 11, (batch, length)), mask.astype(np.int64)]


def reference(model, inputs):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {v.name: x for v, x in zip(model.graph.input, inputs, strict=True)})


class Case(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def load(self, model):
        return import_model(GRAM, model, self.folder)

    def compare(self, model, inputs, sizes=()):
        results = forward(GRAM, self.folder, inputs, sizes)
        for got, wanted in zip(results, reference(model, inputs), strict=True):
            np.testing.assert_allclose(got, as_matrix(wanted), 1e-4, 1e-5, strict=True)

    def check(self, graph, *inputs, opset=20):
        model = parse(graph, opset)
        self.load(model)
        self.compare(model, inputs)

    def refused(self, pattern):
        return self.assertRaisesRegex(RefusedError, pattern)


class Values(Case):
    def test_attention_with_free_sizes(self):
        model = example("attention")
        module = self.load(model)
        self.assertIn("gives y: float32 [batch, length, 6]", module)
        self.assertNotIn("as.integer", module)  # the shapes were folded
        for batch, length in [(1, 1), (3, 5), (2, 8)]:
            self.compare(model, tokens(batch, length))
        with self.refused("assert"):  # there are only 8 positions
            forward(GRAM, self.folder, tokens(1, 9))

    def test_convolutions_with_free_sizes(self):
        model = example("convolutions")
        self.load(model)
        for batch, height, width in [(1, 9, 9), (3, 12, 7)]:
            self.compare(model, [floats(batch, 4, height, width)], [height, width])

    def test_selections(self):
        model = example("selections")
        self.load(model)
        for batch in [1, 3]:
            self.compare(model, [floats(batch, 4, 2, 2), RANDOM.integers(-7, 8, (batch, 3))])

    def test_windows_over_one_and_three_axes(self):
        self.check(
            """g (float[n,2,9] x, float[n,4,3,4,5] v, float[3,2,3] w1, float[6,2,2,2,3] w2,
                  float[6] w3) => (float[n,3,a] y, float[n,6,b,c,d] z) {
                y = Conv<strides=[2], pads=[2,1]>(x, w1)
                z = Conv<group=2, pads=[1,0,1,0,1,1], dilations=[1,2,1]>(v, w2, w3) }""",
            floats(2, 2, 9),
            floats(2, 4, 3, 4, 5),
        )

    def test_every_way_to_broadcast(self):
        masks = [
            [size if code >> i & 1 else 1 for i, size in enumerate((2, 3, 4))] for code in range(8)
        ]
        inputs = ", ".join(f"float{mask} x{i}" for i, mask in enumerate(masks))
        pairs = [(i, j) for i in range(8) for j in range(8)]
        outputs = ", ".join(f"float[?,?,?] y{i}{j}" for i, j in pairs)
        nodes = " ".join(
            f"c{i}{j} = Less(x{i}, x{i ^ j}) y{i}{j} = Where(c{i}{j}, x{j}, x{(i + j) % 8})"
            for i, j in pairs
        )
        self.check(f"g ({inputs}) => ({outputs}) {{ {nodes} }}", *(floats(*m) for m in masks))

    def test_a_free_size_of_the_smaller_operand_may_be_one(self):
        model = parse("g (float[m,3] a, float[n,1] b) => (float[?,3] y) { y = Sub(a, b) }")
        self.load(model)
        for m, n in [(4, 1), (4, 4), (1, 1)]:
            self.compare(model, [floats(m, 3), floats(n, 1)])
        with self.refused("assert"):
            forward(GRAM, self.folder, [floats(1, 3), floats(4, 1)])

    def test_an_integer_zero_has_no_sign(self):
        self.check(
            "g (float[2] x) => (float[2] y) { i = Cast<to=7>(x) z = Cast<to=1>(i) y = Div(x, z) }",
            np.array([-0.5, 0.5], np.float32),
        )

    def test_a_scalar_condition_is_repeated(self):
        self.check(
            """g (float[1,3] a, float[2,3] b) => (float[2,3] y) <bool c = {1}> {
                y = Where(c, a, b) }""",
            floats(1, 3),
            floats(2, 3),
        )

    def test_old_softmax_takes_all_later_axes(self):
        graph = "g (float[2,3,4] x) => (float[2,3,4] y) { y = Softmax<axis=1>(x) }"
        self.check(graph, floats(2, 3, 4), opset=11)

    def test_a_fixed_batch_of_one_takes_more(self):
        model = parse("""g (float[1,2,3] x) => (float[1,6] y, float[1,1,3] z)
            <int64[2] shape = {1, -1}, int64[2] axes = {0, 1}> {
                y = Reshape(x, shape)
                z = ReduceMax(x, axes) }""")
        self.load(model)
        items = floats(3, 2, 3)
        y, z = forward(GRAM, self.folder, [items])
        np.testing.assert_array_equal(y, items.reshape(3, 6))
        np.testing.assert_array_equal(z, items.max(axis=1))


class Gradients(Case):
    def check_slope(self, model, inputs, sizes=()):
        """Against a finite difference, along a random direction through all the weights."""
        self.load(model)
        arguments = ", ".join([*save_inputs(self.folder, inputs), *map(str, sizes)])
        script = f"""
            source("{self.folder}/model.dml") as model
            loss = function(list[unknown] w) return (double value) {{
              y = model::forward(w, {arguments})
              value = sum(y * rand(rows=nrow(y), cols=ncol(y), min=-1, seed=1))
            }}
            w = model::load(); up = w; down = w; slope = 0
            [value, G] = gradient("loss", list(w=w), wrt=list("w"))
            slopes = as.list(G["w"])
            for (i in 1:length(w)) {{
              W = as.matrix(w[i])
              D = rand(rows=nrow(W), cols=ncol(W), min=-1, seed=i)
              slope += sum(D * as.matrix(slopes[i]))
              up[i] = list(W + 1e-6 * D); down[i] = list(W - 1e-6 * D)
            }}
            print(slope); print((loss(up) - loss(down)) / 2e-6)"""
        slope, difference = map(float, run_gram(GRAM, "-s", script).split())
        self.assertGreater(abs(slope), 1e-3)
        self.assertAlmostEqual(slope / difference, 1, 5)

    def test_attention(self):
        self.check_slope(example("attention"), tokens(2, 4))

    def test_convolutions(self):
        self.check_slope(example("convolutions"), [floats(2, 4, 9, 8)], [9, 8])

    def test_the_example_learns(self):
        self.load(
            parse("""g (float[n,3,8,8] x, float[8,3,3,3] w) => (float[n,288] y) {
            maps = Conv(x, w) kept = Relu(maps) y = Flatten(kept) }""")
        )
        gram, *options = shlex.split(GRAM)
        command = [Path(gram).resolve(), *options, "--lib", self.folder]
        script = ["scripts/fine_tune.dml", "-nvargs", "side=8"]
        printed = subprocess.check_output([*map(str, command), *script], cwd=ROOT, text=True)
        self.assertGreater(float(printed.split()[-1]), 0.8)


class Refusals(Case):
    def test_all_that_is_unsupported_is_listed(self):
        model = parse("""g (float[2,2] x, string[1] s) => (float[2,2] y) {
            a = Det(x) b = custom.Thing(x) c = Det(x) d = Relu<slope=2>(x)
            y = Resize<mode="cubic">(x) }""")
        listed = "Det, custom.Thing, Relu with slope, Resize with mode=cubic, the type STRING\n"
        with self.refused(f"support: {listed}"):
            self.load(model)
        self.assertFalse((self.folder / "model.dml").exists())

    def test_an_operator_without_a_name(self):
        model = parse("g (float[2] x) => (float[2] y) { y = Relu(x) }")
        model.graph.node[0].op_type = ""
        with self.refused(r"support: \?\n"):
            self.load(model)

    def test_a_wrong_command_line(self):
        for words in [
            [],
            ["import", "m.onnx"],
            ["import", "a", "b", "-o", "c"],
            ["run", "-o", "c"],
        ]:
            command = [shlex.split(GRAM)[0], "onnx", *words]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            self.assertEqual(done.returncode, 2)
            self.assertIn("Usage: gram onnx import", done.stderr)

    def test_faults_in_the_graph(self):
        for node, message in [
            ("y = Add(x, w)", "Add that gives 'y'.*do not fit"),
            ("y = MatMul(x, x)", "do not fit"),
            ("y = Softmax<axis=2>(x)", "do not fit"),
            ("y = Softmax<axis=1.5>(x)", "wrong type"),
            ("y = Transpose<perm=[0,0]>(x)", "axis twice"),
            ("y = Relu(nothing)", "'nothing' is read before"),
            ("y = Add(x)", "lacks input 2"),
            ("y, z = Relu(x)", "output 2"),
        ]:
            with self.subTest(node), self.refused(message):
                self.load(parse(f"g (float[2,3] x, float[2] w) => (float[2,3] y) {{ {node} }}"))

    def test_wrong_inputs(self):
        self.load(example("attention"))
        with self.refused("needs mask to be 2x3, not 2x4"):
            forward(GRAM, self.folder, [np.ones((2, 3)), np.ones((2, 4))])
        with self.refused("out of range for a size of 11"):
            forward(GRAM, self.folder, [np.full((1, 1), 11), np.ones((1, 1))])

    def test_integers_are_exact_or_refused(self):
        self.load(parse("g (int64[1] x) => (int64[1] y) { y = Mul(x, x) }"))
        single = f"{GRAM} --precision single"
        self.assertEqual(forward(single, self.folder, [np.array([4095])])[0], 4095**2)
        self.assertEqual(forward(GRAM, self.folder, [np.array([4097])])[0], 4097**2)
        for gram, x in [(single, 4097), (GRAM, 2**27 + 1)]:
            with self.refused("cannot hold exactly"):
                forward(gram, self.folder, [np.array([x])])
        self.load(parse("g (uint8[1] x) => (uint8[1] y) { y = Add(x, x) }"))
        with self.refused("overflows its type"):
            forward(GRAM, self.folder, [np.array([128])])

    def test_names_stay_text(self):
        model = parse("g (float[n,2] a, float[2] w) => (float[n,2] y) { b = Neg(a) y = Add(b, w) }")
        graph = model.graph
        for name in [
            '"]); stop("run") #\n$1 %s\\',
            "weights",
            "for",
            "matrix",
            "nrow",
            "1",
            "é",
            "_" * 300,
        ]:
            graph.input[0].name = graph.node[0].input[0] = name
            graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
            graph.node[0].output[0] = graph.node[1].input[0] = name + "."
            graph.initializer[0].name = graph.node[1].input[1] = name + "'"
            graph.output[0].name = graph.node[1].output[0] = name + "\n"
            self.load(model)
            self.compare(model, [floats(3, 2)])

    def test_damaged_files(self):
        model = parse("g (float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }")
        path = self.folder / "bad.onnx"
        nested = b""
        for _ in range(20000):  # a graph in an attribute of a node of a graph, and so on
            for tag in b"\x32\x2a\x0a":
                length = len(nested)
                nested = (
                    bytes([tag, length & 127 | 128, length >> 7 & 127 | 128, length >> 14]) + nested
                )
        length = len(nested)
        nested = bytes([0x3A, length & 127 | 128, length >> 7 & 127 | 128, length >> 14]) + nested
        for contents in [b"", b"hello", model.SerializeToString()[:-9], nested]:
            path.write_bytes(contents)
            with self.refused("not an ONNX model"):
                import_file(GRAM, path, self.folder)
        for sizes in [[3], [-2], [2**40], [2**62, 4]]:
            model.graph.initializer[0].dims[:] = sizes
            with self.refused("does not fit its shape"):
                self.load(model)


class ExternalData(Case):
    DATA = np.array([9, 1, 2], np.float32).tobytes()

    def put(self, path, contents):
        """Contents that are a string are where a link leads."""
        path = self.folder / path
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(contents, str):
            path.symlink_to(contents)
        else:
            path.write_bytes(contents)

    def check_location(self, path, location, offset="4"):
        model = parse("g (float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }")
        weight = model.graph.initializer[0]
        weight.ClearField("raw_data")
        weight.data_location = onnx.TensorProto.EXTERNAL
        weight.external_data.add(key="location", value=location)
        weight.external_data.add(key="offset", value=offset)
        self.put(path, model.SerializeToString())
        import_file(GRAM, self.folder / path, self.folder)
        np.testing.assert_array_equal(forward(GRAM, self.folder, [np.zeros(2)])[0], [[1], [2]])

    def test_it_stays_in_the_folder(self):
        for path in ["home/inner/data", "data", "home2", "blobs/data"]:
            self.put(path, self.DATA)
        self.put("home/link", "../data")
        self.put("home/blob", "../blobs/data")
        self.check_location("home/m.onnx", "inner/data")
        outside = ["../data", "../home2", "link", "blob", str(self.folder / "data"), "missing"]
        for location in outside:
            with self.subTest(location), self.refused("not a file in the model's folder"):
                self.check_location("home/m.onnx", location)
        for offset in ["8", "-4", "four"]:
            with self.subTest(offset), self.refused("does not fit"):
                self.check_location("home/m.onnx", "inner/data", offset)

    def test_the_cache_of_hugging_face(self):
        for path in ["hub/repo/blobs/own", "hub/blobs/ab/shared", "hub/other/blobs/x", "token"]:
            self.put(path, self.DATA)
        self.put("hub/repo/blobs/shared", "../../blobs/ab/shared")
        self.put("hub/repo/blobs/astray", "../../../token")
        self.put("hub/repo/blobs/foreign", "../../other/blobs/x")
        home = "hub/repo/snapshots/revision/onnx"
        for name in ["m.onnx", "own", "shared", "astray", "foreign"]:
            self.put(f"{home}/{name}", f"../../../blobs/{name}")
        for location in ["own", "shared"]:
            self.check_location(f"{home}/m.onnx", location)
        for location in ["astray", "foreign", "../../../blobs/own"]:
            with self.subTest(location), self.refused("not a file in the model's folder"):
                self.check_location(f"{home}/m.onnx", location)


if __name__ == "__main__":
    unittest.main()
