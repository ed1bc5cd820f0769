#!/usr/bin/env bash
# run.sh SECONDS [FUZZER...]: runs each fuzzer that long. Needs build/nvc and the `fuzz` preset's build.
# The corpora grow in build-fuzz/corpus, and findings land in build-fuzz.
set -euo pipefail
cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.."
seconds=${1:?usage: run.sh SECONDS [container|decoder|model|y4m...]}
fuzzers=("${@:2}")
[ $# -gt 1 ] || fuzzers=(container decoder model y4m)
corpus=build-fuzz/corpus
mkdir -p $corpus/{container,decoder,model,y4m}

# The arguments are a size, a frame count and FFmpeg's output options.
clip() {
  ffmpeg -v error -f lavfi -i "testsrc2=s=64x64,scale=$1,trim=end_frame=$2" -f lavfi -i sine=r=8000:d=0.1 \
    -strict -1 "${@:3}" -
}
model=data/golden/tiny.nvm
encode() { build/nvc encode - -y --quiet --model $model -o "$corpus/decoder/$1.nvc" "${@:2}"; }

clip 16x16 5 -c:v ffv1 -c:a aac -b:a 8k -f nut | encode audio --keyint 3 -q 20
clip 34x17 3 -pix_fmt yuv420p10le -f yuv4mpegpipe | encode deep --low-delay -q 90
clip 48x32 5 -f yuv4mpegpipe | encode plain
clip 64x64 2 -f yuv4mpegpipe | encode fine -q 100
clip 1x1 12 -f yuv4mpegpipe | encode long --keyint 5
cp $corpus/decoder/{audio,deep,long}.nvc $corpus/container
for format in yuv420p yuv420p10le yuv444p gray; do
  clip 4x3 2 -pix_fmt $format -f yuv4mpegpipe | tail -c +10 >$corpus/y4m/$format
done
description_bytes=$(od -An -t u8 -j 16 -N 8 $model)
head -c $((24 + description_bytes)) $model | tail -c +25 >$corpus/model/description
{ cat $corpus/model/description; printf '\0abcdefgh'; } >$corpus/model/edited
head -c 100 $model >$corpus/model/header

for fuzzer in "${fuzzers[@]}"; do
  log=build-fuzz/$fuzzer.log
  "build-fuzz/tests/fuzz/fuzz_$fuzzer" "$corpus/$fuzzer" -max_total_time="$seconds" -timeout=60 \
    -artifact_prefix="build-fuzz/$fuzzer-" 2>"$log" || { tail -n 60 "$log"; exit 1; }
  echo "$fuzzer: $(tail -n 1 "$log")"
done
