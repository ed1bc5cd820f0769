#include "codec/decoder/reference_buffer.h"

#include <algorithm>

namespace nvc {

void References::start(const CodedFrame& coded) const {
  DecodedPicture& picture = *own;
  picture = {.qp_code = coded.header.qp_code, .keyframe = l0 ? l0->keyframe : coded.keyframe};
  for (int group = 0; group < kPlaneGroups && l0; ++group)
    picture.exact.at(group) =
        (l1->exact.at(group).layers > l0->exact.at(group).layers ? l1 : l0)->exact.at(group);
}

std::shared_ptr<ReferencePicture> ReferenceBuffer::find(std::int64_t index) const {
  const auto found = pictures_.find(index);
  if (found != pictures_.end()) return found->second;
  return std::make_shared<ReferencePicture>(ReferencePicture{{}, ReferencePicture::State::kLost});
}

References ReferenceBuffer::add(FrameKind kind, const FramePlace& place) {
  References references{.own = std::make_shared<ReferencePicture>()};
  references.own->place = place;
  if (kind == FrameKind::kIntra) {
    pictures_.clear();
    long_term_.fill(-1);
  } else {
    references.l0 = find(place.l0);
    references.l1 = find(place.l1);
    if (place.long_term >= 0) references.long_term = find(place.long_term);
  }
  if (place.kept_in >= 0) long_term_.at(place.kept_in) = place.index;
  pictures_[place.index] = references.own;
  // The next P frame may use the references of this one again.
  if (kind != FrameKind::kBidirectional) anchor_ = place;
  std::erase_if(pictures_, [&](const auto& entry) {
    return entry.first < place.settled - 1 && entry.first != anchor_.l0 && entry.first != anchor_.l1 &&
           std::ranges::count(long_term_, entry.first) == 0;
  });
  return references;
}

}  // namespace nvc
