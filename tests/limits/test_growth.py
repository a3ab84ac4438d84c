"""Long jobs, with many times the processor time that they need, but far less than quadratic growth
would take. --max-memory bounds their memory."""
# mypy: allow-untyped-defs, allow-untyped-calls

import unittest

from runs import IS_SANITIZED, GramTest

SCALE = 10 if IS_SANITIZED else 1
LINES = 100_000 // SCALE
TURNS = 1_000_000 // SCALE


def each(line, count):
    return "".join(line.format(i=i, next=i + 1) + "\n" for i in range(count))


class Growth(GramTest):
    def check(self, expected, script, megabytes, *options):
        self.assert_prints(
            str(expected), script, "--max-memory", f"{megabytes}M", *options, seconds=10
        )

    def test_a_long_block(self):
        script = "x0 = nrow(matrix(0, 0, 0))\n" + each("x{next} = x{i} + 1", LINES)
        self.check(LINES, script + f"print(x{LINES})", 256)

    def test_many_branches_and_live_variables(self):
        count = LINES // 3
        script = each("v{i} = matrix(1, 1, 2)\nif (sum(v{i}) > 1) v{i} = v{i} + 1", count)
        self.check("4.0", script + each("print(sum(v{i}))", count), 768)

    def test_many_functions(self):
        line = "f{i} = function(int x) return (int y) {{ y = x + 1 }}\ns = f{i}(s)"
        self.check(LINES // 2, "s = 0\n" + each(line, LINES // 2) + "print(s)", 512)

    def test_appending_to_a_list(self):
        self.check(
            TURNS, f"L = list(); for (i in 1:{TURNS}) L = append(L, i)\nprint(length(L))", 48
        )

    def test_appending_to_a_string(self):
        script = f"s = ''; for (i in 1:{TURNS}) {{ s = append(s + i, 'end') }}\nprint(s + '.')"
        self.check("end.", script, 64)

    def check_binding(self, bind, first, part, megabytes):
        count = TURNS // 2
        script = f"""A = {first}; part = {part}
        for (i in 2:{count}) {{ A = {bind}(A, part) }}
        print({"nrow" if bind == "rbind" else "ncol"}(A) + " " + sum(as.matrix(A)))"""
        self.check(f"{count} {count * 2 - 1}.0", script, megabytes)

    def test_binding_dense_rows(self):
        self.check_binding("rbind", "matrix(0.25, 1, 4)", "matrix(0.5, 1, 4)", 48)

    def test_binding_sparse_rows(self):
        row = "table(matrix(1, 1, 1), matrix(77, 1, 1), 1, 100000)"
        self.check_binding("rbind", row, row + " * 2", 48)

    def test_binding_frames(self):
        row = "frame(data=['{}', '0'], rows=1, cols=2, schema=['STRING', 'FP64'])"
        self.check_binding("rbind", row.format(1), row.format(2), 64)

    def test_binding_to_a_row(self):
        self.check_binding("cbind", "matrix(1, 1, 1)", "matrix(2, 1, 1)", 16)

    def test_a_huge_sparse_matrix(self):
        side = 10_000_000 // SCALE
        script = f"""n = {side}; codes = seq(1, n, 100); S = table(codes, rev(codes), n, n)
        T = t(S * 2 + S ^ 2); margins = sum(rowSums(T)) + sum(colMaxs(S))
        print(as.integer(margins + sum(T[2:n, 2:n] > 0) + sum(S %*% T)))"""
        self.check(8 * (side // 100) - 2, script, 768)

    def test_a_long_loop_stays_flat(self):
        script = f"""step = function(matrix[double] x) return (matrix[double] y) {{
          for (once in 1:1) {{ y = x + 1 }}
        }}
        x = matrix(0, 2, 1)
        for (i in 1:{10 * TURNS}) {{ x = step(x); if (i %% 8 == 0) {{ L = list(x, "at " + i) }} }}
        print(as.integer(max(x)) + length(L))"""
        self.check(10 * TURNS + 2, script, 2)

    def test_a_long_session_stays_flat(self):
        start = "one = function() return (int y) { for (i in 1:1) y = 1 }\nx = 0\n"
        inputs = each("x = x + one() + 0 * nrow(matrix({i}, 2, 2))", LINES // 5)
        self.check(LINES // 5, start + inputs + "print(x)", 2, "-i")


if __name__ == "__main__":
    unittest.main()
