#include "kernels/ops/reference/install.h"

namespace nvc::ops::reference {
namespace {

void pack_bits(Queue& /*queue*/, const BitStream& stream, std::int32_t* fault) {
  for (std::ptrdiff_t group = 0; group < stream.groups(); ++group) {
    if (!stream.pack_group(group)) *fault = 1;
  }
}

void unpack_bits(Queue& /*queue*/, const BitStream& stream) {
  for (std::ptrdiff_t group = 0; group < stream.groups(); ++group) stream.unpack_group(group);
}

}  // namespace

void install_ops(OpTable& table) {
  install_map(table);
  install_gemm(table);
  install_trellis(table);
  table.bits = {pack_bits, unpack_bits};
}

}  // namespace nvc::ops::reference
