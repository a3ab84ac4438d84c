"""Installs a finished build outside the checkout, and uses it.  Usage: ... BUILD [TEST...]"""

import re
import sys
import unittest
from pathlib import Path

from installed import ROOT, USE_PACKAGE, Installed

BUILD = Path(sys.argv.pop(1)).resolve()
EMBED = ROOT / "tests/installation/embed.c"
PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(Embed C)
find_package(Gram REQUIRED)
add_executable(embed "{EMBED}")
target_link_libraries(embed Gram::gram)
"""
COMPLETE = 'source "$0"; _gram "$@"; echo "${COMPREPLY[*]}"'
HIGHLIGHTED = {
    "if": "Conditional",
    "(": "",
    "as.scalar": "Call",
    "(X[": "",
    "1e3": "Number",
    "]) ": "",
    "%*%": "Operator",
    "nn::": "Namespace",
    "x1.in ": "",
    "matrix": "Type",
    "[ ": "",
    '"#"': "String",
    "$n": "Argument",
    "# 'a": "Comment",
}


class Prefix(Installed):
    def setUp(self) -> None:
        super().setUp()
        self.run_command("cmake", "--install", BUILD, "--prefix", self.folder / "first")
        self.prefix = (self.folder / "first").rename(self.folder / "moved")
        self.program = self.prefix / "bin/gram"
        self.lib = next(self.prefix.rglob("libgram.so")).parent

    def test_it_stands_alone(self) -> None:
        self.check_independence(self.prefix)
        self.run_command(self.program, "-s", "hist(1, file='a.png')")

    def test_the_library_exports_its_header_and_no_more(self) -> None:
        header = re.sub("//.*", "", (self.prefix / "include/gram.h").read_text())
        symbols = self.run_command("nm", "-D", "--defined-only", "-j", self.lib / "libgram.so")
        self.assertEqual(set(symbols.split()), set(re.findall(r"\b(gram_\w+)\(", header)))

    def test_pkg_config(self) -> None:
        path = str(self.lib / "pkgconfig")
        flags = self.run_command("pkg-config", "--cflags", "--libs", "gram", PKG_CONFIG_PATH=path)
        self.run_command("cc", EMBED, *flags.split(), "-o", "embed")
        self.assertEqual(self.run_command("./embed", LD_LIBRARY_PATH=str(self.lib)), "6.0\n")

    def test_find_package(self) -> None:
        (self.folder / "CMakeLists.txt").write_text(PROJECT)
        self.run_command("cmake", "-B", "b", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.run_command("cmake", "--build", "b")
        self.assertEqual(self.run_command("b/embed"), "6.0\n")

    def test_the_manual_has_every_option(self) -> None:
        manual = (self.prefix / "share/man/man1/gram.1").read_text().replace("\\-", "-")
        options = re.findall(r"^  (-\S+)", self.run_command(self.program, "--help"), re.M)
        self.assertEqual(re.findall(r'^\.BI "(\S+) ', manual, re.M), options)

    def test_completion(self) -> None:
        script = self.prefix / "share/bash-completion/completions/gram"
        for name in ("model.dml", "model.csv"):
            (self.folder / name).touch()
        for previous, word, choices in (
            ("gram", "--devi", "--device --devices"),
            ("--device", "c", "cpu cuda"),
            ("--lib", "mo", "moved"),
            ("gram", "mo", "model.dml moved"),
        ):
            offered = self.run_command("bash", "-c", COMPLETE, script, self.program, word, previous)
            self.assertEqual(offered.strip(), choices)

    def test_vim(self) -> None:
        (self.folder / "a.dml").write_text("".join(HIGHLIGHTED))
        groups = "map(range(1, col('$') - 1), {_, c -> synIDattr(synID(1, c, 1), 'name')[3:]})"
        self.run_command(
            *("vim", "--clean", "-es", "--cmd", f"set rtp^={self.prefix}/share/vim/vimfiles"),
            *(
                "-c",
                "syntax on",
                "-c",
                f"call writefile({groups}, 'groups')",
                "-c",
                "quit",
                "a.dml",
            ),
        )
        expected = [group for text, group in HIGHLIGHTED.items() for _ in text]
        self.assertEqual((self.folder / "groups").read_text().splitlines(), expected)


class Deb(Installed):
    def test_it_runs_the_main_job(self) -> None:
        self.run_command("cpack", "--config", BUILD / "CPackConfig.cmake")
        (package,) = self.folder.glob("gram_*.deb")
        required = self.run_command("dpkg-deb", "--field", package, "Depends")
        self.assertIn("libjansson", required)
        self.assertNotRegex(required, "mpi|opencl|clblast")
        self.run_command("dpkg-deb", "--extract", package, "root")
        prefix = self.folder / "root/usr"
        self.check_independence(prefix)
        self.check_main_job(prefix / "bin/gram", prefix / "share/gram")


class Wheel(Installed):
    """The files that go into a wheel. test_pip.py has pip build a real one."""

    def test_it_stands_alone(self) -> None:
        site = self.folder / "site"
        self.run_command("cmake", "--install", BUILD, "--component", "wheel", "--prefix", site)
        self.check_independence(site)
        for words in (("-c", USE_PACKAGE), ("-m", "gram", "-s", "print(6.0)")):
            self.assertEqual(
                self.run_command(sys.executable, *words, PYTHONPATH=str(site)), "6.0\n"
            )


if __name__ == "__main__":
    unittest.main()
