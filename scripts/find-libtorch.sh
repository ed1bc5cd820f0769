#!/usr/bin/env bash
# Prints the folder of a libtorch to build nvc-train with: that of Python's torch package, if it is the version
# below, or else a copy of that package from PyPI in build/libtorch.
set -euo pipefail
root=$(dirname -- "$(dirname -- "$(realpath -- "${BASH_SOURCE[0]}")")")
version=2.11.0
fetched=$root/build/libtorch

installed_torch() {
  python3 - $version 2>/dev/null <<'END'
import sys
from importlib.metadata import distribution
torch = distribution("torch")
assert torch.version.split("+")[0] == sys.argv[1]
print(torch.locate_file("torch"))
END
}

fetch() {
  "$root/scripts/install-packages.sh" python3-venv
  mkdir -p -- "$root/build"
  work=$(mktemp -d "$fetched.XXXXXX")
  trap 'rm -rf -- "$work"' EXIT
  python3 -m venv "$work/venv"
  install=("$work/venv/bin/pip" install --quiet --disable-pip-version-check --no-compile --target "$work/site")
  if command -v nvidia-smi >/dev/null; then
    echo "Fetching PyTorch $version and its CUDA libraries into $fetched"
    "${install[@]}" torch==$version
  else
    echo "Fetching PyTorch $version, for the CPU only, into $fetched"
    # Even its CPU library needs these two.
    "${install[@]}" --no-deps torch==$version nvidia-cuda-runtime==13.0.96 nvidia-cuda-cupti==13.0.85
    rm -f -- "$work"/site/torch/lib/libtorch_cuda*.so
  fi
  mv -- "$work/site" "$fetched"
}

[ -d "$fetched" ] || ! installed_torch || exit 0
[ -d "$fetched" ] || fetch >&2
echo "$fetched/torch"
