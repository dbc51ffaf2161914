#!/usr/bin/env bash
# run.sh [BUILD]: kopt as others take it. The package is unpacked far from the checkout, and the
# examples are built against it with CMake and with pkg-config, then through FetchContent.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$(realpath "${1:-$root/build}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap '((BASH_SUBSHELL)) || echo "$0:$LINENO: failed: $BASH_COMMAND" >&2' ERR
set -E
cd "$scratch"
cp -r "$root/docs/examples" examples

# expect TEXT COMMAND ...
expect() { diff <(echo "$1") <("${@:2}" 2>&1); }

quietly() { "$@" >log 2>&1 || { cat log && false; }; }

check_arrays() {
  expect "0.09003 0.2447 0.6652" "$1" 'exp(x - max(x)) / sum(exp(x - max(x)))' x=1,2,3
  expect "12" "$1" '2 * sqrt(sum(x * y)) + 2' x=3,4 y=3,4
  { "$1" 'x + y' x=1,2 y=1,2,3 2>&1 || true; } | grep -q '^expression:1:3: error:'
}

check_ahead() { expect $'0.7311 0.2689\n0.0759 0.9241\n0.5000 0.5000' "$1"; }

# check_examples FOLDER CMAKE_OPTION ...
check_examples() {
  quietly cmake -S examples -B "$1" -G Ninja -DCMAKE_C_FLAGS="-Wall -Werror" "${@:2}"
  quietly cmake --build "$1" --parallel "$(nproc)" --target arrays host ahead
  check_arrays "$1/arrays"
  expect "0 2 2 3" "$1/host"
  check_ahead "$1/ahead"
}

foreign_symbols() { nm --defined-only --format=just-symbols "$@" | grep -cvE '^(kopt_|$)|:$'; }
needed() { readelf -d "$1" | sed -nE 's/.*NEEDED.*\[(.*)\]/\1/p' | grep -vE '^(lib[cm]\.so|ld-linux)'; }

quietly cpack --config "$build/CPackConfig.cmake" -G TGZ -B packages
mkdir prefix
tar -xf packages/kopt-*.tar.gz -C prefix --strip-components=1

# Nothing leads back to the checkout, whose path may also be the end of another, as /kopt is.
expect "" echo "$(grep -rlP "(?<![\w}])(-[IL])?\Q$root\E" prefix/lib/cmake prefix/lib/pkgconfig)"
ldd prefix/bin/kopt-run | grep -F "libkopt.so => $scratch/prefix/" >/dev/null
quietly prefix/bin/kopt-opt examples/softmax.mlir --kopt-compile
quietly prefix/bin/kopt-run examples/softmax.mlir --check

expect 0 foreign_symbols --dynamic prefix/lib/libkopt.so
expect 0 foreign_symbols --extern-only prefix/lib/libkopt_static.a prefix/lib/libkopt_runtime.a

check_examples installed -DCMAKE_PREFIX_PATH="$scratch/prefix"

export PKG_CONFIG_PATH=$scratch/prefix/lib/pkgconfig
cc examples/arrays.c -o arrays $(pkg-config --cflags --libs kopt) -Wl,-rpath,"$scratch/prefix/lib"
check_arrays ./arrays

# The whole runtime, its thread pool included, is small and needs only the C library.
prefix/bin/kopt-opt examples/classifier.mlir --emit=object -o classifier.o --header=classifier.h
cc -s -I. examples/ahead.c classifier.o -o ahead $(pkg-config --cflags --libs kopt-runtime)
check_ahead ./ahead
expect "" echo "$(needed ahead)"
(($(stat -c %s ahead) < 300000))

check_examples fetched -DKOPT_REPOSITORY="file://$root"
