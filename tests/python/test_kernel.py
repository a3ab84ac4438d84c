"""The Jupyter kernel, started from its kernel.json and driven through jupyter_client."""

import os
import shutil
import tempfile
import unittest
from pathlib import Path
from typing import Any

from jupyter_client.manager import start_new_kernel

SPECIFICATION = Path(__file__).resolve().parents[2] / "python" / "kernel.json"
PATIENCE = 60


class Kernel(unittest.TestCase):
    manager: Any
    client: Any

    @classmethod
    def setUpClass(cls) -> None:
        home = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, home)
        (home / "kernels/gram").mkdir(parents=True)
        shutil.copy(SPECIFICATION, home / "kernels/gram")
        os.environ.update(JUPYTER_PATH=str(home), IPYTHONDIR=str(home))
        cls.manager, cls.client = start_new_kernel(kernel_name="gram")
        cls.addClassCleanup(cls.manager.shutdown_kernel, now=True)
        cls.addClassCleanup(cls.client.stop_channels)

    def execute(self, code: str, interrupts: bool = False) -> list[tuple[str, Any]]:
        """What the cell shows, and then its status."""
        shown = []

        def receive(message: Any) -> None:
            if message["msg_type"] not in ("status", "execute_input"):
                shown.append((message["msg_type"], message["content"]))
            if interrupts and message["msg_type"] == "stream":
                self.manager.interrupt_kernel()

        reply = self.client.execute_interactive(
            code, output_hook=receive, timeout=PATIENCE, stop_on_error=False
        )
        return [*shown, (reply["content"]["status"], None)]

    def ask(self, request: str, *arguments: object) -> Any:
        getattr(self.client, request)(*arguments)
        return self.client.get_shell_msg(timeout=PATIENCE)["content"]

    def test_variables_last_and_a_bare_expression_is_the_result(self) -> None:
        self.assertEqual(self.execute("a = 20"), [("ok", None)])
        (kind, result), _ = self.execute("a + 22")
        self.assertEqual((kind, result["data"]), ("execute_result", {"text/plain": "42"}))

    def test_progress_is_one_display_that_ends_empty(self) -> None:
        (first, bar), (second, end), _ = self.execute('progress(1, 4, "warm"); progress(4, 4)')
        self.assertEqual((first, second), ("display_data", "update_display_data"))
        self.assertRegex(bar["data"]["text/plain"], "25% .* 1/4.*warm")
        self.assertEqual((end["data"], end["transient"]), ({"text/plain": ""}, bar["transient"]))

    def test_text_and_pictures_keep_their_order(self) -> None:
        shown = self.execute('print("before"); plot(seq(1, 5), title="Loss"); print("after")')
        self.assertEqual([kind for kind, _ in shown], ["stream", "display_data", "stream", "ok"])
        self.assertEqual((shown[0][1]["text"], shown[2][1]["text"]), ("before\n", "after\n"))
        self.assertIn(">Loss</text>", shown[1][1]["data"]["image/svg+xml"])

    def test_an_error_shows_its_line(self) -> None:
        (_, error), (status, _) = self.execute('stop("enough")')
        self.assertEqual(status, "error")
        self.assertRegex(error["traceback"][0], r'(?s)<cell \d+>:1:1.*enough.*stop\("enough"\)')

    def test_an_interrupt_keeps_the_variables(self) -> None:
        shown = self.execute('kept = 5; print("started"); while (TRUE) {}', interrupts=True)
        self.assertEqual(shown[-2][1]["ename"], "KeyboardInterrupt")
        self.assertEqual(self.execute("kept")[0][1]["data"]["text/plain"], "5")

    def test_completion_counts_characters(self) -> None:
        self.execute("velocity = 1")
        reply = self.ask("complete", 'x = "é" + veloc + 1', 15)
        self.assertEqual((reply["matches"], reply["cursor_start"]), (["velocity"], 10))

    def test_help(self) -> None:
        for code, cursor in (("hist", 2), ("hist(sum(X), ", 13)):
            self.assertIn("histogram", self.ask("inspect", code, cursor)["data"]["text/plain"])
        self.assertFalse(self.ask("inspect", "nothing_here", 3)["found"])
        self.assertIn("histogram", self.execute("?hist")[0][1]["text"])

    def test_whether_input_is_complete(self) -> None:
        for code, status in (
            ("x = 1", "complete"),
            ("if (x) {", "incomplete"),
            ("x = )", "invalid"),
        ):
            self.assertEqual(self.ask("is_complete", code)["status"], status)


if __name__ == "__main__":
    unittest.main()
