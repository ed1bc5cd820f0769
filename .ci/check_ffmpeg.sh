#!/usr/bin/env bash
# check_ffmpeg.sh BUILD_FOLDER PYTHON [FFMPEG_SOURCE_FOLDER]: builds a small FFmpeg with the plug-in, and tests it.
# By default it is this system's version, whose libraries the system's mpv can then run on.
set -euo pipefail
root=$(dirname -- "$(dirname -- "$(realpath -- "${BASH_SOURCE[0]}")")")
build=$(realpath -- "$1")
source=$(realpath -m -- "${3:-$build/ffmpeg-source}")
work=$build/ffmpeg-for-${source##*/}

# From this system's mirror, with lists of its own.
fetch_source() (
  mkdir -p -- "$source.apt/lists/partial"
  cd -- "$source.apt"
  # shellcheck disable=SC2016 # these are apt's variables
  apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
    "Release: $(sed -n s/^VERSION_CODENAME=//p /etc/os-release)" | sort -u >sources.list
  own=(-qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$PWD/lists"
    -o "Dir::Cache=$PWD" -o APT::Sandbox::User=root)
  apt-get "${own[@]}" update
  apt-get "${own[@]}" source --download-only ffmpeg
  tar -xf ffmpeg_*.orig.tar.xz
  mv -- ffmpeg-*/ "$source"
)

[ -d "$source" ] || fetch_source
"$root/plugins/ffmpeg/add-to-ffmpeg.sh" "$source"
mkdir -p -- "$work"
cd -- "$work"
printf 'Name: nvc\nDescription: unpackaged\nVersion: 0\nCflags: -I%s\nLibs: -L%s -Wl,-rpath,%s -lnvc\n' \
  "$root/include" "$build" "$build" >nvc.pc
[ -f config.h ] || PKG_CONFIG_PATH=$PWD "$source/configure" --prefix="$PWD/root" --enable-shared --enable-rpath \
  --disable-{static,everything,autodetect,asm,doc,debug,network} --optflags=-O0 --enable-{libnvc,sdl2} \
  --enable-encoder=libnvc,rawvideo,pcm_s16le,flac --enable-decoder=libnvc,rawvideo,ffv1,flac,aac,pcm_s16le \
  --enable-demuxer=nvc,mov,matroska,concat --enable-muxer=nvc,mp4,matroska,rawvideo,pcm_s16le,framecrc \
  --enable-protocol=file,pipe --enable-parser=flac --enable-filter=scale,aresample,showinfo,ashowinfo,vflip >configure.log
make -j "$(nproc)" install >make.log 2>&1 || { tail -n 30 make.log; exit 1; }
if grep -E 'nvc[a-z_]*\.[ch]:.*warning' make.log; then exit 1; fi
clang-tidy-14 --quiet "$root"/plugins/ffmpeg/*/*.c -- -w -I"$root/plugins/ffmpeg" -I. -isystem "$source" -I"$root/include"

cd -- "$root"
NVC_FFMPEG=$work/root PATH=$build:$PATH "$2" -B -m pytest -q -p no:cacheprovider tests/hosts/test_ffmpeg.py
