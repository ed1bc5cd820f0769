#!/usr/bin/env bash
# check_package.sh BUILD_FOLDER PYTHON: unpacks the .deb away from the checkout, and uses all that is in it.
set -euo pipefail
root=$(dirname -- "$(dirname -- "$(realpath -- "${BASH_SOURCE[0]}")")")
build=$(realpath -- "$1")
python=$(realpath -s -- "$2")
work=$(mktemp -d)
trap 'rm -rf -- "$work"' EXIT
cd -- "$work"

cpack --config "$build/CPackConfig.cmake" -B package
dpkg-deb --field package/*.deb Depends | grep libfmt
dpkg-deb --extract package/*.deb root
prefix=$work/root/usr
library=$(find "$prefix" -name libnvc.so)
export PATH=$prefix/bin:$PATH LD_LIBRARY_PATH=${library%/*}

echo "The library exports the header's functions, and nothing else."
diff <(nm -D --defined-only "$library" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort) \
  <(cc -E -P "$prefix/include/nvc/nvc.h" | grep -oP '\bnvc_\w+(?=\()' | sort)

echo "The example builds with find_package and with pkg-config, and agrees with the program."
examples=$prefix/share/doc/nvc/examples
cmake -S "$examples" -B example -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build example
read -ra flags < <(PKG_CONFIG_PATH=${library%/*}/pkgconfig pkg-config --cflags --libs nvc)
cc -std=c99 -pedantic -Wall -Wextra -Werror "$examples/round_trip.c" "${flags[@]}" -o round_trip
example/round_trip a.nvc >a.yuv
./round_trip b.nvc | cmp - a.yuv
nvc decode a.nvc -o program.yuv
cmp a.yuv program.yuv
nvc encode a.yuv --size 96x64 -o - | nvc verify -

echo "A desktop knows the type by name and by content, and GStreamer's programs play it."
update-mime-database "$prefix/share/mime" 2>/dev/null
cp a.nvc nameless
for file in a.nvc nameless; do
  XDG_DATA_DIRS=$prefix/share gio info -a standard::content-type $file | grep video/x-nvc
done
desktop-file-validate "$prefix"/share/applications/*.desktop
plugins=$work/root$(pkg-config --variable=pluginsdir gstreamer-1.0)
GST_PLUGIN_PATH=$plugins GST_REGISTRY=$work/registry \
  "$python" -B -m pytest -q -p no:cacheprovider "$root/tests/hosts/test_gstreamer.py"

echo "The man page and the completions load."
groff -man -ww -z "$prefix/share/man/man1/nvc.1" 2>&1 | diff - /dev/null
zsh -n "$prefix/share/zsh/vendor-completions/_nvc"
fish --no-config -c "source $prefix/share/fish/vendor_completions.d/nvc.fish; complete -C 'nvc encode --dev'" |
  grep -- --device
