"""A Jupyter kernel for DML."""

import re
import sys
import uuid
from typing import Any

from ipykernel.kernelapp import IPKernelApp
from ipykernel.kernelbase import Kernel

from . import Error, Gram, __version__

Reply = dict[str, Any]
NAME = r"[A-Za-z][\w.]*(?:::[A-Za-z][\w.]*)?"


def name_at(code: str, cursor: int) -> str:
    """The name that the cursor touches, or else the function whose arguments it is among."""
    open_calls = [""]
    for token in re.finditer(rf"({NAME})(\s*\()?|[()]", code):
        if token[1] and token.start() <= cursor <= token.end(1):
            return token[1]
        if token.start() >= cursor:
            break
        if token[0].endswith("("):
            open_calls.append(token[1] or open_calls[-1])
        elif token[0] == ")" and len(open_calls) > 1:
            open_calls.pop()
    return open_calls[-1]


class GramKernel(Kernel):
    implementation = "gram"
    implementation_version = __version__
    banner = f"Gram {__version__}. ?name shows help."
    # Notebooks have no highlighter for DML, and R's fits.
    language_info = {  # noqa: RUF012
        "name": "dml",
        "mimetype": "text/x-dml",
        "file_extension": ".dml",
        "codemirror_mode": "r",
        "pygments_lexer": "r",
    }

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.gram = Gram(output=self.print, display=self.display, progress=self.progress)
        self.session_of_gram = self.gram._session
        self.is_silent = False
        self.bar_id = ""  # of the running cell's progress bar, once it has one

    def publish(self, kind: str, **content: Any) -> None:
        if not self.is_silent:
            sys.stdout.flush()
            self.send_response(self.iopub_socket, kind, content)

    def print(self, text: str) -> None:
        """ipykernel's standard output gathers lines, so that a chatty loop floods nothing."""
        if not self.is_silent:
            sys.stdout.write(text)

    def display(self, svg: str) -> None:
        data = {"image/svg+xml": svg, "text/plain": "<picture>"}
        self.publish("display_data", data=data, metadata={})

    def progress(self, line: str) -> None:
        kind = "update_display_data" if self.bar_id else "display_data"
        self.bar_id = self.bar_id or uuid.uuid4().hex
        data = {"text/plain": line}
        self.publish(kind, data=data, metadata={}, transient={"display_id": self.bar_id})

    def run_cell(self, code: str) -> None:
        self.bar_id = ""
        if question := re.fullmatch(rf"\s*\?\s*({NAME})\s*", code):
            self.print(self.gram.help(question[1]))
            return
        count = self.execution_count
        value = self.session_of_gram.eval(code, f"<cell {count}>", True)
        if value is not None:
            data = {"text/plain": repr(value)}
            self.publish("execute_result", execution_count=count, data=data, metadata={})

    async def do_execute(self, code: str, silent: bool, *_: Any, **__: Any) -> Reply:
        self.is_silent = silent
        for stream in (sys.stdout, sys.stderr):
            stream.set_parent(self.get_parent("shell"))  # type: ignore[union-attr]
        reply: Reply = {"status": "ok", "payload": [], "user_expressions": {}}
        try:
            self.run_cell(code)
        except (Error, ValueError, KeyboardInterrupt) as error:
            message = str(error) or "interrupted"
            failure = {"ename": type(error).__name__, "evalue": message, "traceback": [message]}
            self.publish("error", **failure)
            reply = {"status": "error", **failure}
        return {**reply, "execution_count": self.execution_count}

    async def do_complete(self, code: str, cursor_pos: int) -> Reply:
        word, matches = self.session_of_gram.complete(code[:cursor_pos])
        span = {"cursor_start": cursor_pos - len(word), "cursor_end": cursor_pos}
        return {"status": "ok", "matches": matches, "metadata": {}, **span}

    async def do_inspect(self, code: str, cursor_pos: int, *_: Any, **__: Any) -> Reply:
        try:
            data = {"text/plain": self.gram.help(name_at(code, cursor_pos))}
        except Error:
            data = {}
        return {"status": "ok", "found": bool(data), "data": data, "metadata": {}}

    async def do_is_complete(self, code: str) -> Reply:
        status = self.session_of_gram.classify(code)
        return {"status": status, **({"indent": "  "} if status == "incomplete" else {})}


if __name__ == "__main__":
    IPKernelApp.launch_instance(kernel_class=GramKernel)
