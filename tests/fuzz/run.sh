#!/usr/bin/env bash
# run.sh SECONDS [FUZZER...]: runs each fuzzer that long. Needs build/nvc and the `fuzz` preset's build.
# The corpora grow in build-fuzz/corpus, and findings land in build-fuzz.
set -euo pipefail
cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.."
seconds=${1:?usage: run.sh SECONDS [container|decoder|model|y4m...]}
fuzzers=("${@:2}")
[ $# -gt 1 ] || fuzzers=(container decoder model y4m)
corpus=build-fuzz/corpus
tests/fuzz/seeds.sh "$PWD/build/nvc" "$PWD/$corpus"

for fuzzer in "${fuzzers[@]}"; do
  log=build-fuzz/$fuzzer.log
  "build-fuzz/tests/fuzz/fuzz_$fuzzer" "$corpus/$fuzzer" -max_total_time="$seconds" -timeout=60 \
    -artifact_prefix="build-fuzz/$fuzzer-" 2>"$log" || { tail -n 60 "$log"; exit 1; }
  echo "$fuzzer: $(tail -n 1 "$log")"
done
