#!/usr/bin/env bash
# seeds.sh NVC CORPUS: writes each fuzzer's first inputs into CORPUS/<fuzzer>. Both paths are absolute.
set -euo pipefail
cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.."
nvc=$1
corpus=$2
mkdir -p "$corpus"/{container,decoder,model,y4m}

# The arguments are a size, a frame count and FFmpeg's output options.
clip() {
  ffmpeg -v error -f lavfi -i "testsrc2=s=64x64,scale=$1,trim=end_frame=$2" -f lavfi -i sine=r=8000:d=0.1 \
    -strict -1 "${@:3}" -
}
model=data/golden/tiny.nvm
encode() { "$nvc" encode - -y --quiet --model $model -o "$corpus/decoder/$1.nvc" "${@:2}"; }

clip 16x16 5 -c:v ffv1 -c:a aac -b:a 8k -f nut | encode audio --keyint 3 -q 20
clip 34x17 3 -pix_fmt yuv420p10le -f yuv4mpegpipe | encode deep --low-delay -q 90
clip 48x32 5 -f yuv4mpegpipe | encode plain
clip 64x64 2 -f yuv4mpegpipe | encode fine -q 100
clip 1x1 12 -f yuv4mpegpipe | encode long --keyint 5
clip 18x17 3 -pix_fmt yuva444p -c:v ffv1 -f nut | encode full_colour -q 90
clip 20x18 3 -pix_fmt gbrap16le -c:v ffv1 -f nut | encode lossless --lossless
clip 32x32,fade=out:0:4 3 -pix_fmt yuv422p10le -f yuv4mpegpipe | encode fade --low-delay
clip 48x32:flags=neighbor 4 -pix_fmt gray -f yuv4mpegpipe | encode screen -q 80
cp "$corpus"/decoder/{audio,deep,long}.nvc data/golden/{still,v2_cut}.nvc "$corpus/container"
for format in yuv420p yuv420p10le yuv444p gray; do
  clip 4x3 2 -pix_fmt $format -f yuv4mpegpipe | tail -c +10 >"$corpus/y4m/$format"
done
description_bytes=$(od -An -t u8 -j 16 -N 8 $model)
head -c $((24 + description_bytes)) $model | tail -c +25 >"$corpus/model/description"
{ cat "$corpus/model/description"; printf '\0abcdefgh'; } >"$corpus/model/edited"
head -c 100 $model >"$corpus/model/header"

python3 - "$corpus/model/description" >"$corpus/model/graphs" <<'END'
import json, sys
old = json.load(open(sys.argv[1]))
def inputs(**channels):
    return [{"name": name, "level": 3, "channels": count, "element": "float" if "residual" in name else "bf16"}
            for name, count in channels.items()]
graphs = [{"name": name, "nodes": old["graph"], "inputs": inputs(detail=96, difference=96, side=32),
           "encoder_inputs": inputs(source_residual=96, fit=32), "outputs": {port: port for port in outputs}}
          for name, outputs in (("anchor", ["residual", "gates"]), ("keyframe", ["residual"]))]
print(json.dumps({"graphs": graphs, "arrays": old["arrays"]}), end="")
END
