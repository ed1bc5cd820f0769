#!/usr/bin/env bash
# Installs what building and testing nvc needs on Debian or Ubuntu, and any packages named as arguments.
set -euo pipefail

packages=(
  g++ cmake ninja-build pkg-config
  libcli11-dev libfmt-dev nlohmann-json3-dev libxxhash-dev
  libavcodec-dev libavfilter-dev libavformat-dev libswresample-dev libswscale-dev ffmpeg
  libopencv-core-dev libopencv-imgproc-dev
  libgtest-dev libgmock-dev python3
  "$@"
)

# On other systems, CMake names what is missing.
command -v apt-get >/dev/null || exit 0

missing=()
for package in "${packages[@]}"; do
  [[ $(dpkg-query -W -f='${db:Status-Abbrev}' "$package" 2>/dev/null) == *[ih]i* ]] || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
if [ "$(id -u)" -ne 0 ]; then
  command -v sudo >/dev/null || { echo "As root, run: apt-get install ${missing[*]}" >&2; exit 1; }
  as_root=(sudo "${as_root[@]}")
fi
echo "Installing ${missing[*]}" >&2
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
