#include "codec/decoder/layer_converter.h"

#include <cstring>

#include "kernels/picture/layers.h"
#include "kernels/table.h"

namespace nvc {
namespace {

// These have kernels of their own, which are faster and give the same.
bool has_basic_colour(FrameLayout layout) {
  layout.alpha = false;
  return layout.is_basic();
}

LayeredFrame layered_frame(const FrameLayout& layout, void* samples, const Layers& layers) {
  const bool grey = layout.colour_planes() == 1;
  LayeredFrame frame{samples,
                     layout.width,
                     layout.height,
                     layout.bit_depth,
                     layout.colour_planes(),
                     grey ? 1 : layout.shift_x(1),
                     grey ? 1 : layout.shift_y(1),
                     layout.chroma == ChromaFormat::kRgb,
                     layers[0].view};
  for (std::size_t layer = 1; layer < layers.size(); ++layer) frame.details[layer - 1] = layers[layer].view;
  return frame;
}

}  // namespace

LayerConverter::LayerConverter(Device& device, const FrameLayout& layout, Queue& queue, bool halved)
    : device_(device),
      layout_(layout),
      queue_(queue),
      staging_(device.allocate(layout.plane_offset(layout.colour_planes()))) {
  if (halved) resampler_.emplace(device, layout, queue);
}

void LayerConverter::split(const Frame& frame, const Layers& layers) {
  queue_.copy(staging_.data(), frame.data(), staging_.size());
  const KernelTable& kernels = device_.kernels();
  if (has_basic_colour(layout_))
    return kernels.picture.import_frame(
        queue_, {staging_.data(), layout_.width, layout_.height, layout_.bit_depth}, layers[0].view);
  kernels.layers.split(queue_, {layered_frame(layout_, staging_.data(), layers), false});
  if (layers.size() > 1)
    kernels.layers.split(queue_, {layered_frame(layout_, staging_.data(), layers), true});
}

Layers LayerConverter::split(const Frame& frame) {
  Layers layers(layer_count());
  for (Picture& layer : layers)
    layer = Picture::allocate(device_, padded(layout_.width), padded(layout_.height));
  split(frame, layers);
  return layers;
}

Frame LayerConverter::join(const Layers& layers, bool keep_on_device) {
  Frame frame{layout_, device_.allocate_host(layout_.bytes()).owner()};
  if (layers.empty()) return frame;
  const Layers whole = resampler_ ? Layers{resampler_->doubled(layers[0].view)} : layers;
  if (has_basic_colour(layout_)) {
    device_.kernels().picture.export_frame(
        queue_, whole[0].view, {staging_.data(), layout_.width, layout_.height, layout_.bit_depth});
  } else {
    device_.kernels().layers.join(queue_, {layered_frame(layout_, staging_.data(), whole)});
  }
  queue_.copy(frame.data(), staging_.data(), staging_.size());
  if (keep_on_device) {
    frame.device_samples = device_.allocate(layout_.bytes()).owner();
    queue_.copy(frame.device_samples.get(), staging_.data(), staging_.size());
  }
  return frame;
}

Picture LayerConverter::split_alpha(const Frame& frame) {
  Picture alpha = Picture::allocate(device_, padded(layout_.width), padded(layout_.height));
  queue_.copy(staging_.data(), frame.plane(layout_.colour_planes()), alpha_layout().bytes());
  device_.kernels().layers.split(queue_, {layered_frame(alpha_layout(), staging_.data(), {alpha}), false});
  return alpha;
}

void LayerConverter::join_alpha(const Picture& alpha, const Frame& frame) {
  device_.kernels().layers.join(queue_, {layered_frame(alpha_layout(), staging_.data(), {alpha})});
  queue_.copy(frame.plane(layout_.colour_planes()), staging_.data(), alpha_layout().bytes());
}

Frame LayerConverter::duplicate(const Frame& frame, bool keep_on_device) {
  Frame copy = join({});
  std::memcpy(copy.data(), frame.data(), layout_.bytes());
  if (keep_on_device) {
    copy.device_samples = device_.allocate(layout_.bytes()).owner();
    queue_.copy(copy.device_samples.get(), copy.data(), layout_.bytes());
  }
  return copy;
}

}  // namespace nvc
