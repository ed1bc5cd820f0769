// A batch's table of FrameSetting, on the device.
#pragma once

#include "apps/train/runtime/compute.h"

namespace nvc::train {

class Settings {
 public:
  Settings(const Compute& compute, int count)
      : compute_(compute), words_(compute.zeros({count, sizeof(FrameSetting) / 4}, at::kInt)) {}

  void assign(const std::vector<FrameSetting>& settings) const {
    compute_.copy_bytes(words_, std::as_bytes(std::span(settings)));
  }

  // Shares their memory.
  [[nodiscard]] Settings part(int first, int count) const {
    Settings some = *this;
    some.words_ = words_.narrow(0, first, count);
    return some;
  }

  [[nodiscard]] int count() const { return static_cast<int>(words_.size(0)); }
  [[nodiscard]] const FrameSetting* data() const { return data_of<FrameSetting>(words_); }
  // A field of each, by offsetof: [count, length].
  [[nodiscard]] Tensor field(std::size_t offset, at::ScalarType type, int length = 1) const {
    return words_.view(type).narrow(1, static_cast<int>(offset / 4), length);
  }

 private:
  const Compute& compute_;
  Tensor words_;
};

}  // namespace nvc::train
