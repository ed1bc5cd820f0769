// VideoFormat's tags from and to libav's fields and side data.
#pragma once

#include "io/libav/common.h"
#include "io/notice.h"

namespace nvc::libav {

// All but the layout and timing.
[[nodiscard]] VideoFormat read_format(const std::string& name, AVStream& stream, AVFrame& first,
                                      const NoticeSink& on_notice);

[[nodiscard]] FieldOrder field_order_of(const AVFrame& frame);
// Only ever marks the frame as interlaced.
void set_field_order(AVFrame& frame, FieldOrder order);

void tag_picture(const VideoFormat& format, AVFrame& picture);
// Before the encoder is opened.
void tag_encoder(const VideoFormat& format, AVCodecContext& encoder);
// After the stream has the encoder's parameters.
void tag_stream(const VideoFormat& format, AVStream& stream);

}  // namespace nvc::libav
