// VideoFormat's tags from and to libav's fields and side data.
#pragma once

#include "io/libav/common.h"
#include "io/notice.h"

namespace nvc::libav {

// All but the layout and timing. Announces metadata that a VideoFormat cannot hold.
[[nodiscard]] VideoFormat read_metadata(const std::string& name, AVFormatContext& input, AVStream& stream,
                                        AVFrame& first, const NoticeSink& on_notice);

// Before the encoder is opened.
void tag_encoder(const VideoFormat& format, AVCodecContext& encoder);
// After the stream has the encoder's parameters.
void tag_stream(const VideoFormat& format, AVStream& stream);

}  // namespace nvc::libav
