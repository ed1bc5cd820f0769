// Bit packing, a group of eight values to a thread.
#include "kernels/ops/cuda/install.cuh"

namespace nvc::ops::cuda {
namespace {

struct Pack {
  BitStream stream;
  std::int32_t* fault;

  __device__ void operator()(std::ptrdiff_t group) const {
    if (!stream.pack_group(group)) *fault = 1;
  }
};

struct Unpack {
  BitStream stream;

  __device__ void operator()(std::ptrdiff_t group) const { stream.unpack_group(group); }
};

}  // namespace

void install_bits(OpTable& table) {
  table.bits.pack = [](Queue& queue, const BitStream& stream, std::int32_t* fault) {
    for_each_index(queue, stream.groups(), Pack{stream, fault});
  };
  table.bits.unpack = [](Queue& queue, const BitStream& stream) {
    for_each_index(queue, stream.groups(), Unpack{stream});
  };
}

}  // namespace nvc::ops::cuda
