#!/usr/bin/env bash
# add-to-ffmpeg.sh FFMPEG_SOURCE_FOLDER: adds nvc to that tree, or updates it. Then configure with --enable-libnvc.
set -euo pipefail
here=$(dirname -- "$(realpath -- "${BASH_SOURCE[0]}")")
cd -- "${1:?usage: add-to-ffmpeg.sh FFMPEG_SOURCE_FOLDER}"
[ -f libavcodec/codec_internal.h ] || { echo "$1 is not the source of FFmpeg 5.1 or later" >&2; exit 1; }

# add FILE before|after PATTERN TEXT: puts the text beside the first line that has the pattern, unless it is there.
add() {
  ! grep -qF -- "${4%%$'\n'*}" "$1" || return 0
  local line
  line=$(grep -nF -m1 -- "$3" "$1" | cut -d: -f1) || { echo "$1 has no line with: $3" >&2; exit 1; }
  [ "$2" = after ] || line=$((line - 1))
  sed -i "${line}r /dev/stdin" "$1" <<<"$4"
}

cp -- "$here"/libavcodec/* libavcodec/
cp -- "$here"/libavformat/* libavformat/

add configure after '  --enable-libdav1d ' '  --enable-libnvc          enable nvc video and .nvc files via libnvc [no]'
add configure after '    libdav1d' '    libnvc'
add configure after 'libdav1d_decoder_deps=' 'libnvc_decoder_deps="libnvc"
libnvc_encoder_deps="libnvc"
nvc_demuxer_deps="libnvc"
nvc_muxer_deps="libnvc"'
add configure before 'enabled libdav1d ' 'enabled libnvc            && require_pkg_config libnvc nvc nvc/nvc.h nvc_extradata_read'

# It is the last video codec, so that the others keep their numbers and programs their ABI.
add libavcodec/codec_id.h before '/* various PCM' '    AV_CODEC_ID_NVC,'
add libavcodec/codec_desc.c before '/* various PCM' '    { .id = AV_CODEC_ID_NVC, .type = AVMEDIA_TYPE_VIDEO, .name = "nvc",
      .long_name = NULL_IF_CONFIG_SMALL("nvc neural video"),
      .props = AV_CODEC_PROP_LOSSY | AV_CODEC_PROP_LOSSLESS | AV_CODEC_PROP_REORDER },'
add libavcodec/allcodecs.c after 'ff_libdav1d_decoder;' 'extern const FFCodec ff_libnvc_decoder;
extern const FFCodec ff_libnvc_encoder;'
# shellcheck disable=SC2016 # these are make's variables
add libavcodec/Makefile after 'CONFIG_LIBDAV1D_DECODER' 'OBJS-$(CONFIG_LIBNVC_DECODER) += libnvcdec.o
OBJS-$(CONFIG_LIBNVC_ENCODER) += libnvcenc.o'

# The types' names depend on the version.
add libavformat/allformats.c after 'ff_nut_muxer;' \
  "$(grep -E 'ff_nut_(de)?muxer;' libavformat/allformats.c | sed s/_nut_/_nvc_/)"
# shellcheck disable=SC2016
add libavformat/Makefile after 'CONFIG_NUT_MUXER' 'OBJS-$(CONFIG_NVC_DEMUXER) += nvcdec.o
OBJS-$(CONFIG_NVC_MUXER) += nvcenc.o'

entry="    { AV_CODEC_ID_NVC, MKTAG('n', 'v', 'c', '1') },"
add libavformat/isom_tags.c after 'ff_codec_movvideo_tags[] = {' "$entry"
add libavformat/movenc.c after 'codec_mp4_tags[] = {' "$entry"
add libavformat/matroska.c before '{"V_FFV1"' '    {"V_NVC", AV_CODEC_ID_NVC},'
