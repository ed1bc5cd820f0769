// The definition of the lanes. A lane is serial, so every CPU back end uses this code, a thread to a lane.
#include <algorithm>

#include "kernels/reference/install.h"
#include "kernels/runtime/parallel.h"

namespace nvc::reference {
namespace {

void list_coded(Queue& /*queue*/, const SymbolPass& pass, std::uint32_t* /*scratch*/) {
  std::uint32_t count = 0;
  for (std::uint32_t at = 0; at < pass.size; ++at) {
    if (pass.indexes[at] != kSkipped) pass.coded[count++] = at;
  }
  *pass.coded_count = count;
}

std::uint32_t encode_lane(const RansEncodeArgs& args, int lane) {
  RansEncoder encoder(args.scratch_end(lane));
  for (int index = args.pass_count - 1; index >= 0; --index) {
    const SymbolPass& pass = args.passes[index];
    const std::uint32_t first = pass.share_start(lane, args.lanes);
    for (std::uint32_t next = pass.share_start(lane + 1, args.lanes); next > first; --next) {
      const std::uint32_t at = pass.coded[next - 1];
      const FrequencyTable table = args.tables[pass.indexes[at]];
      const std::uint32_t rank = rank_of(pass.symbols[at]);
      const std::uint32_t entry = std::min(rank, table.escape);
      if (entry == table.escape) encoder.put_escape(rank - entry);
      encoder.put(RansRange::of(table.bounds[entry], table.bounds[entry + 1]));
    }
  }
  return static_cast<std::uint32_t>(args.scratch_end(lane) - encoder.finish());
}

void encode(Queue& queue, const RansEncodeArgs& args) {
  parallel_for(queue, args.lanes, [&](int lane) { args.lengths[lane] = encode_lane(args, lane); });
  std::uint8_t* next = args.payload;
  for (int lane = 0; lane < args.lanes; ++lane) {
    next = std::copy_n(args.scratch_end(lane) - args.lengths[lane], args.lengths[lane], next);
  }
}

std::int16_t decode_symbol(RansDecoder& decoder, const FrequencyTable& table) {
  if (decoder.slot() < table.bounds[1]) {
    decoder.take(0, table.bounds[1]);
    return 0;
  }
  const std::uint32_t* end =
      std::upper_bound(table.bounds + 2, table.bounds + table.escape + 1, decoder.slot());
  const auto entry = static_cast<std::uint32_t>(end - 1 - table.bounds);
  decoder.take(end[-1], end[0]);
  return symbol_of(entry == table.escape ? entry + decoder.take_escape() : entry);
}

void decode(Queue& queue, const RansDecodeArgs& args) {
  const SymbolPass& pass = args.pass;
  parallel_for(queue, args.lane_count, [&](int lane) {
    RansDecoder decoder(args.payload, args.lanes[lane]);
    const std::uint32_t end = pass.share_start(lane + 1, args.lane_count);
    for (std::uint32_t next = pass.share_start(lane, args.lane_count); next < end; ++next) {
      const std::uint32_t at = pass.coded[next];
      pass.symbols[at] = decode_symbol(decoder, args.tables[pass.indexes[at]]);
    }
    args.lanes[lane] = decoder.lane();
  });
}

}  // namespace

void install_rans(KernelTable& table) {
  table.rans = {.list_coded = list_coded, .encode = encode, .decode = decode};
}

}  // namespace nvc::reference
