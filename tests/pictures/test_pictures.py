"""Pictures in files and on a terminal, and the progress bar.  Usage: test_pictures.py GRAM"""

import base64
import contextlib
import fcntl
import os
import pty
import re
import struct
import subprocess
import sys
import tempfile
import termios
import unittest
import zlib
from pathlib import Path
from xml.etree import ElementTree

GRAM = str(Path(sys.argv.pop(1)).resolve())
BLUE, ORANGE = "#2b7bd6", "#e8801a"
ESCAPE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")
UNRULY = "a\x1b]0;b\x07 </text><script>&\x9b\udcff"
COMMAND = [GRAM, "-nvargs", f"t={UNRULY}", "-s"]
TAMED = "a\ufffd]0;b\ufffd </text><script>&\ufffdÿ"
Point = tuple[float, float]


def on_terminal(script: str, columns: int = 60, **environment: str) -> str:
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
    shown = b""
    with subprocess.Popen([*COMMAND, script], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        with contextlib.suppress(OSError):  # how the end of a terminal's output shows
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode().replace("\r\n", "\n")


def png_size(png: bytes) -> tuple[int, ...]:
    assert png.startswith(b"\x89PNG") and png.endswith(struct.pack(">I", zlib.crc32(b"IEND")))
    return struct.unpack(">II", png[16:24])


class Svg:
    def __init__(self, path: Path) -> None:
        self.root = ElementTree.parse(path).getroot()
        self.texts = [text.text for text in self.root.findall("{*}text")]

    def strokes(self, color: str) -> list[list[Point]]:
        data = "".join(p.attrib["d"] for p in self.root.findall(f"{{*}}path[@stroke='{color}']"))
        return [
            [(float(x), float(y)) for x, y in re.findall(r"([\d.]+),([\d.]+)", stroke)]
            for stroke in data.split("M")[1:]
        ]

    def place(self, label: str) -> Point:
        text = next(t for t in self.root.findall("{*}text") if t.text == label)
        x, y = re.findall(r"[\d.]+", text.attrib["transform"])[:2]
        return float(x), float(y)

    def bars(self) -> list[float]:
        """Their heights, as multiples of the lowest."""
        heights = [float(r.attrib["height"]) for r in self.root.findall(f"*[@fill='{BLUE}']")]
        return [round(height / min(heights), 1) for height in heights]


class Files(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_script(self, script: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([*COMMAND, script], cwd=self.folder, capture_output=True, text=True)

    def draw(self, call: str, name: str) -> Path:
        done = self.run_script(f'{call[:-1]}, file="{name}")')
        self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "", ""))
        return self.folder / name

    def svg(self, call: str) -> Svg:
        return Svg(self.draw(call, "picture.svg"))

    def test_points_lie_at_their_ticks(self) -> None:
        svg = self.svg('plot(matrix("20 40 60", 1, 3), matrix("0.01 1 1000", 3, 1), log="y")')
        (line,) = svg.strokes(BLUE)
        for point, x, y in zip(line, ("20", "40", "60"), ("0.01", "1", "1000"), strict=True):
            self.assertEqual(point, (svg.place(x)[0], svg.place(y)[1]))

    def test_what_cannot_be_shown_leaves_a_gap(self) -> None:
        svg = self.svg('plot(matrix("1 2 NaN 3 -1 4 5 6 Inf", 9, 1), log="y")')
        self.assertEqual([len(stroke) for stroke in svg.strokes(BLUE)], [2, 1, 3])

    def test_each_series_has_its_style_and_name(self) -> None:
        svg = self.svg('plot(diag(seq(1, 2)), style=list("lines", "points"), names=list("a", "b"))')
        self.assertEqual([len(stroke) for stroke in svg.strokes(BLUE)], [2, 2])
        self.assertEqual([len(stroke) for stroke in svg.strokes(ORANGE)], [1, 1, 1])
        self.assertEqual(svg.texts[-2:], ["a", "b"])

    def test_a_long_series_stays_small_and_keeps_its_spike(self) -> None:
        for style in ("lines", "points"):
            svg = self.svg(f'plot(10 * (seq(1, 1e6) == 654321), style="{style}")')
            top = min(y for stroke in svg.strokes(BLUE) for _, y in stroke)
            self.assertAlmostEqual(top, svg.place("10")[1], delta=1)
            self.assertLess((self.folder / "picture.svg").stat().st_size, 50_000)

    def test_extreme_data_gets_distinct_ticks(self) -> None:
        for cells in ("-1.7e308 1.7e308", "1 1.0000000001", "0 5e-324", "7 7", "NaN NaN"):
            svg = self.svg(f'plot(matrix("0.25 0.26", 2, 1), matrix("{cells}", 2, 1))')
            upright = [t.text for t in svg.root.findall("*[@text-anchor='end']")]
            self.assertGreaterEqual(len(upright), 3, cells)
            self.assertEqual(len({float(str(label)) for label in upright}), len(upright), cells)

    def test_empty_data_gets_axes(self) -> None:
        for function in ("plot", "hist", "imshow"):
            svg = self.svg(f"{function}(matrix(0, 0, 1))")
            self.assertTrue(svg.texts and not svg.strokes(BLUE) and not svg.bars())

    def test_histogram_counts(self) -> None:
        self.assertEqual(self.svg('hist(matrix("1 2 2 3 3 3 NaN", 1, 7))').bars(), [1, 2, 3])
        self.assertEqual(self.svg("hist(seq(0, 10) / 10, bins=10)").bars(), [1] * 9 + [2])
        self.assertEqual(self.svg('hist(10 ^ seq(0, 4), bins=2, log="x")').bars(), [1, 1.5])
        self.assertEqual(self.svg("hist(diag(matrix(1, 20, 1)))").bars(), [19, 1])

    def test_an_image_has_a_pixel_for_each_cell_that_shows(self) -> None:
        for matrix, most in (
            ("matrix(seq(1, 6), 2, 3)", (3, 2)),
            ("diag(seq(1, 1e5))", (394, 394)),
        ):
            image = self.svg(f"imshow({matrix})").root.findall("{*}image")[0]
            png = base64.b64decode(image.attrib["href"].partition(",")[2], validate=True)
            self.assertEqual(png_size(png), most)

    def test_labels_stay_text(self) -> None:
        svg = self.svg("plot(seq(1, 2), title=$t, xlabel=$t, ylabel=$t)")
        self.assertEqual(svg.texts.count(TAMED), 3)

    def test_png(self) -> None:
        calls = "plot(seq(1, 3))", "plot(seq(1, 3), title=$t)", "hist(seq(1, 3))"
        pictures = {self.draw(call, "new/a.png").read_bytes() for call in calls}
        self.assertEqual([png_size(png) for png in pictures], [(1440, 880)] * 3)
        self.assertEqual([path.name for path in (self.folder / "new").iterdir()], ["a.png"])

    def test_a_refusal_leaves_the_old_file(self) -> None:
        old = self.folder / "old.svg"
        old.write_text("old")
        for arguments, reason in (
            ("plot(seq(1, 3), seq(1, 4)", "3x1 and 4x1"),
            ("plot(matrix(1, 2, 65)", "at most 64"),
            ('plot(seq(1, 3), style="bars"', 'not "bars"'),
            ('plot(seq(1, 3), names=list("a", "b")', "2 entries for 1 series"),
            ("plot(seq(1, 3), names=1", "not an int"),
            ('hist(seq(1, 3), log="z"', 'not "z"'),
            ("hist(seq(1, 3), bins=0", "from 1 to 10000"),
        ):
            self.assertIn(reason, self.run_script(f'{arguments}, file="old.svg")').stderr)
        self.assertIn(".svg or .png", self.run_script('hist(1, file="a.jpg")').stderr)
        self.assertEqual([path.read_text() for path in self.folder.iterdir()], ["old"])

    def test_progress_is_silent_without_a_terminal(self) -> None:
        done = self.run_script('progress(1, 2, "working")')
        self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "", ""))


class Terminal(unittest.TestCase):
    PICTURES = 'X = diag(seq(1, 3)); plot(X, names="s"); hist(X); imshow(X)'

    def test_pictures_fit_and_have_colour_unless_it_is_refused(self) -> None:
        shown = on_terminal(self.PICTURES)
        self.assertIn("\x1b[38;2;43;123;214m", shown)
        self.assertEqual(max(map(len, ESCAPE.sub("", shown).splitlines())), 60)
        self.assertNotIn("\x1b", on_terminal(self.PICTURES, NO_COLOR="1"))

    def test_labels_give_no_orders(self) -> None:
        shown = on_terminal("progress(0, 1, $t); hist(1, title=$t, xlabel=$t)", 100)
        self.assertEqual(shown.count(TAMED), 3)

    def test_the_bar_gives_way_to_output_and_to_errors(self) -> None:
        for ending, after in (
            ('print("next")', "next\n"),
            ("progress(4, 4)", ""),
            ("", ""),
            ('stop("no")', "<script>:1:.*"),
        ):
            shown = on_terminal(f'progress(1, 4, "work"); {ending}', NO_COLOR="1")
            self.assertRegex(shown, rf"(?s) 25% │███▊ {{11}}│ 1/4  work\S*\r\x1b\[K{after}\Z")

    def test_the_bar_tells_the_time_left(self) -> None:
        script = "progress(0, 2); t = time(); while (time() - t < 1.1e8) {} progress(1, 2)"
        self.assertRegex(on_terminal(script), r"50% .* 1/2, \d+ s left")


if __name__ == "__main__":
    unittest.main()
