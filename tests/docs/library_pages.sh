#!/bin/sh
# library_pages.sh LIBRARY_PAGE, at the top of the repository: the reference pages are current, and
# the program that writes them renders comments and refuses a public function without one.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$1" builtin >"$scratch/page"
diff -u docs/library-reference.md "$scratch/page"
"$1" nn >"$scratch/page"
diff -u docs/nn-reference.md "$scratch/page"

cd "$scratch"
mkdir -p stdlib/builtin
cat >stdlib/builtin/twice.dml <<'END'
# Not this line.

# Gives 2 * x, or `2 * x`.
#   x: a number
#     <small>
twice = function(double x,  # an aside
                 string s = "a  {#"
) return (double y) {
  y = 2 * x
}
helper = function() {}
END
"$1" builtin >page
sed -n '/^## /,$p' page >entry
diff -u - entry <<'END'
## twice

`twice(double x, string s = "a  {#") return (double y)`

Gives 2 \* x, or `2 * x`.
- x: a number
  \<small>
END

echo 'bare = function() {}' >stdlib/builtin/bare.dml
if "$1" builtin >page 2>message; then exit 1; fi
grep -q 'bare.dml:1:1: error: bare needs a comment' message
