"""Run DML on NumPy arrays and SciPy matrices.

>>> g = Gram()
>>> g["X"] = numpy.eye(3)
>>> g.eval("sum(X %*% X)")
3.0
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import Any, Literal, get_args

from ._native import Error, Session, Value, set_max_memory, set_threads, version

__all__ = ["Error", "Gram", "Value", "set_max_memory", "set_threads"]
__version__ = version

Device = Literal["auto", "cpu", "cuda", "opencl"]  # in the order of GramDevice
Precision = Literal["double", "single"]
Path = str | os.PathLike[str]


def _choose(name: str, value: str, choices: object) -> int:
    if value not in get_args(choices):
        raise ValueError(f"{name} must be one of {get_args(choices)}, not {value!r}")
    return get_args(choices).index(value)


def _print(text: str) -> None:
    sys.stdout.write(text)


class Gram(MutableMapping[str, Any]):
    """An interpreter, and the mapping of its variables.

    `lib` lists library folders, and `args` gives the values of `$NAME`. `output` receives what DML
    prints, `display` its pictures as SVG, and `progress` its bar as a line of text. With `dense`,
    no result is a SciPy matrix.
    """

    def __init__(
        self,
        *,
        device: Device = "auto",
        precision: Precision = "double",
        seed: int | None = None,
        optimize: bool = True,
        dense: bool = False,
        lib: Path | Iterable[Path] = (),
        args: Mapping[str, object] | None = None,
        output: Callable[[str], object] = _print,
        display: Callable[[str], object] | None = None,
        progress: Callable[[str], object] | None = None,
    ) -> None:
        folders = [lib] if isinstance(lib, str | os.PathLike) else lib
        values = {n: str(v).upper() if isinstance(v, bool) else v for n, v in (args or {}).items()}
        self._session = Session(
            _choose("device", device, Device),
            bool(_choose("precision", precision, Precision)),
            optimize,
            dense,
            seed,
            tuple(map(os.fsencode, folders)),
            tuple(os.fsencode(f"{name}={value}") for name, value in values.items()),
            output,
            display,
            progress,
        )

    def eval(self, text: str, name: str = "<python>") -> Any:
        """Runs DML, and gives the value of a bare expression that ends it. Errors cite `name`."""
        return self._session.eval(text, name, False)

    def load(self, path: Path) -> None:
        """Runs a script, and keeps its variables and functions."""
        self._session.load(os.fsencode(path))

    def call(self, function: str, /, *arguments: object, **named: object) -> Any:
        """Calls `f` or `alias::f`. Gives its one result, or a tuple of several, or None."""
        results = self._session.call(function, (*arguments, *named.values()), tuple(named))
        return results[0] if len(results) == 1 else tuple(results) or None

    def hold(self, value: object) -> Value:
        """Checks and converts a value once, to be passed any number of times."""
        return self._session.hold(value)

    def help(self, name: str) -> str:
        """Describes a function, a namespace or a variable."""
        return self._session.help(name)

    def interrupt(self) -> None:
        """Makes what another thread is running raise Error."""
        self._session.interrupt()

    def reset(self) -> None:
        """Forgets all variables, functions and sourced files."""
        self._session.reset()

    def __getitem__(self, name: str) -> Any:
        try:
            return self._session.get(name)
        except Error:
            if name in self:
                raise
            raise KeyError(name) from None

    def __setitem__(self, name: str, value: object) -> None:
        self._session.set(name, value)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self._session.set(name)

    def __contains__(self, name: object) -> bool:
        return name in self._session.variables()

    def __iter__(self) -> Iterator[str]:
        return iter(self._session.variables())

    def __len__(self) -> int:
        return len(self._session.variables())
