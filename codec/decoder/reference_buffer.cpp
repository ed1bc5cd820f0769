#include "codec/decoder/reference_buffer.h"

namespace nvc {

std::shared_ptr<ReferencePicture> ReferenceBuffer::find(std::int64_t index) const {
  const auto found = pictures_.find(index);
  if (found != pictures_.end()) return found->second;
  return std::make_shared<ReferencePicture>(ReferencePicture{.state = ReferencePicture::State::kLost});
}

References ReferenceBuffer::add(FrameKind kind, const FramePlace& place) {
  References references{.own = std::make_shared<ReferencePicture>()};
  if (kind == FrameKind::kIntra) {
    pictures_.clear();
  } else {
    references.l0 = find(place.l0);
    references.l1 = find(place.l1);
  }
  pictures_[place.index] = references.own;
  // The next P frame may use the references of this one again.
  if (kind != FrameKind::kBidirectional) anchor_ = place;
  std::erase_if(pictures_, [&](const auto& entry) {
    return entry.first < place.settled - 1 && entry.first != anchor_.l0 && entry.first != anchor_.l1;
  });
  return references;
}

}  // namespace nvc
