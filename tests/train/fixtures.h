// Devices, models and clips for the trainer's tests.
#pragma once

#include <ATen/ops/hardswish.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/pixel_shuffle.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/randn_like.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>
#include <gtest/gtest.h>

#include "apps/train/data/footage.h"
#include "apps/train/model/grow_model.h"
#include "tests/support/y4m_text.h"

namespace nvc::train {

// The fastest CPU back end, and the GPU if there is one.
inline std::vector<std::shared_ptr<Device>> training_devices() {
  // On tensors this small, further threads only wait for each other.
  at::set_num_threads(1);
  std::vector devices{open_device({.choice = DeviceChoice::kCpu, .threads = 1})};
  if (auto best = open_device(); best->is_gpu() && built_with_cuda()) devices.push_back(best);
  return devices;
}

inline Architecture architecture_named(const std::string& name) {
  return read_architecture(NVC_CONFIG_FOLDER "/" + name + ".json");
}

inline Model tiny_model() { return new_model(architecture_named("tiny"), 1); }

// The design of four graphs, as narrow and shallow as it can be.
inline Architecture tiny_classes() {
  Architecture architecture = architecture_named("default");
  for (GraphSizes& sizes : architecture.graphs) {
    sizes.fine = sizes.coarse = sizes.hyper = sizes.hyper_latent = 32;
    sizes.finest = std::min(sizes.finest, 32);
    for (auto& [stage, count] : sizes.blocks)
      count = stage.ends_with("4") || stage == "dec8" ? std::min(count, 1) : 0;
  }
  return architecture;
}

inline Clip wave_clip(const Compute& compute, const FrameLayout& layout, int length) {
  std::vector<Frame> frames;
  for (int index = 0; index < length; ++index) {
    const std::string samples = test::wave_samples(layout, index);
    std::copy(samples.begin(), samples.end(), frames.emplace_back(Frame::allocate(layout)).data());
  }
  return make_clip(compute, frames);
}

inline Tensor uniform(const Compute& compute, at::IntArrayRef sizes, at::ScalarType type, double low,
                      double high) {
  return compute.empty(sizes, type).copy_(at::empty(sizes).uniform_(low, high));
}

inline double relative_error(const Tensor& actual, const Tensor& expected) {
  const Tensor wanted = expected.detach().cpu().to(at::kDouble);
  return ((actual.detach().cpu().to(at::kDouble) - wanted).norm() / wanted.norm()).item<double>();
}

}  // namespace nvc::train
