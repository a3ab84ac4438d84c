"""Random loops over cells and rows, with and without dependences from turn to turn.

All values are small whole numbers, so that no order of summation can round.
"""

import random

from programs import SHOW, Program, indented, listed

MATRICES = ("A", "B", "C")
TOTALS = ("s", "t")
WIDTH = 20  # enough turns for an inner loop to be fused
COUNT = """\
count = function(double x, int turns) return (double y) {
  y = x
  for (turn in 1:turns) y = (y * 3 + turn) %% 101
}"""


class Body:
    """The statements of one loop. Most keep to the habits that make its turns independent."""

    def __init__(self, dice: random.Random, is_parfor: bool) -> None:
        self.dice = dice
        self.is_parfor = is_parfor
        self.is_plain = dice.random() < 0.4  # only what a fused loop can hold
        self.risk = 0 if is_parfor else dice.choice([0, 0, 0.1, 0.3])
        self.written = dice.sample(MATRICES, dice.randint(1, 2))
        self.own_row = dice.choice(["i", "i", "i + 1", "2 * i", "n - i + 2", "i * k + 1", "i + k"])
        self.joins = {name: dice.choice(["+", "+", "min", "max"]) for name in TOTALS}
        self.numbers = ["i", "k"]
        self.columns = ["1", "2"]

    def takes_risk(self) -> bool:
        return self.dice.random() < self.risk

    def row(self, matrix: str) -> str:
        if matrix in self.written and not self.takes_risk():
            return self.own_row
        rows = ["i", "i + 1", "2 * i", "2 * i + 1", "3", "n - i + 2"]
        return self.dice.choice(rows + ["i %% 7 + 1", "i / 2 + 1"] * (not self.is_plain))

    def cell(self, matrix: str) -> str:
        return f"{matrix}[{self.row(matrix)}, {self.dice.choice(self.columns)}]"

    def leaf(self) -> str:
        matrix = self.dice.choice(MATRICES)
        if self.takes_risk():
            return f"({self.dice.choice([*TOTALS, 'kept'])} %% 89)"
        leaves = [f"as.scalar({self.cell(matrix)})"] * 3
        leaves += [self.dice.choice(self.numbers), str(self.dice.randint(-2, 5))]
        if not self.is_plain:
            leaves += [f"sum({matrix}[{self.row(matrix)}, ])", f"count(i, ncol({matrix}))"]
        return self.dice.choice(leaves)

    def number(self, depth: int = 2) -> str:
        if depth == 0:
            return self.leaf()
        x, y = (self.number(self.dice.randrange(depth)) for _ in range(2))
        forms = [f"{x} + {y}", f"{x} - {y}", f"{x} * {y}", f"max({x}, {y})", f"-{x} + ({y} > 2)"]
        return f"(({self.dice.choice([*forms, f'ifelse({x} > 3, {y}, 1)'])}) %% 101)"

    def write_cell(self) -> list[str]:
        cell = self.cell(self.dice.choice(self.written))
        form = self.dice.choice(["{0} = {1}", "{0} = {1}", "{0} += {1}", "{0} = {0} - {1}"])
        return [form.format(cell, self.number())]

    def write_row(self) -> list[str]:
        target, source = self.dice.choice(self.written), self.dice.choice(MATRICES)
        value = f"({source}[{self.row(source)}, ] + {self.number(1)}) %% 101"
        return [f"{target}[{self.row(target)}, ] = {value}"]

    def reduce(self) -> list[str]:
        name = self.dice.choice(TOTALS)
        joins = self.dice.choice(["+", "max"]) if self.takes_risk() else self.joins[name]
        forms = ["{0} += {1}", "{0} = {0} - {1}", "{0} = {1} + {0}"]
        form = self.dice.choice(forms) if joins == "+" else f"{{0}} = {joins}({{1}}, {{0}})"
        return [form.format(name, self.number())]

    def add_row(self) -> list[str]:
        source = self.dice.choice(MATRICES)
        return [f"V += {source}[{self.row(source)}, ]"]

    def keep(self) -> list[str]:
        return [f"kept = {self.number()}"]

    def define(self) -> list[str]:
        name = f"own{len(self.numbers)}"
        lines = [f"{name} = {self.number()}"]
        self.numbers.append(name)
        return lines

    def nested(self, head: str, column: str | None = None) -> list[str]:
        outer = list(self.numbers), self.columns
        if column:
            self.numbers.append("j")
            self.columns = [column, column, column, "1"]
        lines = self.statements(self.dice.randint(1, 2), may_nest=False)
        self.numbers, self.columns = outer
        return [f"{head} {{", *indented(lines), "}"]

    def inner_loop(self) -> list[str]:
        turns = self.dice.choice([f"1:{WIDTH - 1}", f"{WIDTH - 1}:1", "1:2"])
        return self.nested(f"for (j in {turns})", self.dice.choice(["j", "j + 1"]))

    def branch(self) -> list[str]:
        return self.nested(f"if ({self.number(1)} %% 3 == 0)")

    def seldom(self) -> list[str]:
        effects = [f'print(i + " " + {self.number(1)})'] * 3 + ["continue"]
        return [f"if (i %% 97 == 5) {'break' if self.takes_risk() else self.dice.choice(effects)}"]

    def statements(self, count: int, may_nest: bool = True) -> list[str]:
        makers = [self.write_cell] * 3 + [self.define]
        makers += [self.reduce, self.reduce, self.keep] * (not self.is_parfor)
        makers += [self.write_row, self.add_row, self.seldom] * (not self.is_plain)
        if may_nest:
            makers += [self.inner_loop] * 2 + [self.branch] * (not self.is_plain)
        return [line for _ in range(count) for line in self.dice.choice(makers)()]


def loop(dice: random.Random, must_fail: bool) -> list[str]:
    body = Body(dice, is_parfor=dice.random() < 0.2)
    turns = dice.choice(["1:n", "1:n", "n:1", "seq(2, n, 3)", "seq(n, 1, 1)"][: 5 - must_fail])
    lines = body.statements(dice.randint(1, 4))
    if must_fail:
        lines = ["mistake = as.scalar(A[i * 4, 1])", *lines]
    keyword, option = ("parfor", ", check=0") if body.is_parfor else ("for", "")
    report = 'print(i + " " + s + " " + t + " " + kept + " " + sum(V))'
    head = [f"k = {dice.choice(['0', '1', '2', '2.0', '0.5'])}"]
    return [*head, f"{keyword} (i in {turns}{option}) {{", *indented(lines), "}", report]


def generate(seed: int) -> Program:
    dice = random.Random(seed)
    must_fail = dice.random() < 0.05
    lines = [SHOW, COUNT, f"n = {dice.choice([30, 150, 150, 400])}"]
    lines.append(f"i = 0; s = 0; t = 1.0; kept = 0; V = matrix(0, 1, {WIDTH})")
    for name in MATRICES:
        size = listed(["2 * n + 2", str(WIDTH)])
        lines.append(f"{name} = round(rand({size}, min=-3, max=9, seed={dice.randrange(10**6)}))")
    lines.append(dice.choice(["D = A", "D = A + 1", "B = A; D = C"]))  # writes must not reach D
    for _ in range(3):
        lines += loop(dice, must_fail)
    lines += [f'show("{name}", {name})' for name in (*MATRICES, "D")]
    return Program("\n".join([*lines, ""]), must_fail)
