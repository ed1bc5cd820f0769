#include "entropy/symbol_encoder.h"

#include <numeric>
#include <utility>

#include "kernels/table.h"

namespace nvc {
namespace {

// A lane costs about three bytes and is decoded serially. These keep the cost near 0.3% of the payload,
// and a lane under a millisecond on a GPU.
int choose_lanes(std::size_t symbols, std::size_t nonzero) {
  constexpr std::size_t kSymbolsPerLane = 24576;
  constexpr std::size_t kNonzeroPerLane = 1536;
  return static_cast<int>(
      clamped<std::size_t>(maximum(symbols / kSymbolsPerLane, nonzero / kNonzeroPerLane), 1, kMaxLanes));
}

}  // namespace

SymbolEncoder::SymbolEncoder(Device& device, const DeviceTables& tables,
                             std::span<const std::uint32_t> pass_sizes)
    : device_(device),
      tables_(tables),
      store_(device, tables, pass_sizes),
      tallies_(device.allocate(sizeof(Downloads::tallies))),
      lane_bytes_(device.allocate(sizeof(Downloads::lane_bytes))),
      downloads_(device.allocate_host(sizeof(Downloads))) {}

LatentPass SymbolEncoder::quantise(Queue& queue, const TensorView& parameters, const TensorView& latent,
                                   const PassMask& mask) {
  if (next_pass_ == 0) queue.zero(tallies_.data(), tallies_.size());
  const LatentPass pass = store_.begin_pass(next_pass_, parameters, true);
  device_.kernels().latent.quantise(queue, {pass, latent, mask, tallies_.data<PassTally>() + next_pass_});
  ++next_pass_;
  return pass;
}

void SymbolEncoder::start_coding(Queue& queue, int haste) {
  Downloads& found = *downloads_.data<Downloads>();
  for (int index = 0; index < next_pass_; ++index) store_.list_coded(queue, index);
  queue.copy(found.tallies, tallies_.data(), tallies_.size());
  queue.copy(found.coded_counts, store_.coded_counts(), next_pass_ * sizeof(std::uint32_t));
  queue.wait();

  std::size_t symbols = 0;
  std::size_t nonzero = 0;
  for (int index = 0; index < next_pass_; ++index) {
    if (!may_skip(found.tallies[index], store_.pass(index).size)) unskipped_passes_ |= 1 << index;
    symbols += found.coded_counts[index];
    nonzero += found.tallies[index].nonzero;
  }
  if (symbols > 0) code_lanes(queue, choose_lanes(haste * symbols, haste * nonzero), symbols);
}

void SymbolEncoder::code_lanes(Queue& queue, int lanes, std::size_t symbols) {
  RansEncodeArgs args{.tables = tables_.frequencies(), .pass_count = next_pass_, .lanes = lanes};
  for (int index = 0; index < next_pass_; ++index) args.passes[index] = store_.pass(index);
  // Each pass may round a lane's share up by one.
  args.lane_capacity = (symbols / lanes + next_pass_) * kMaxBytesPerSymbol + kMaxFlushBytes;
  const std::size_t capacity = std::size_t{args.lane_capacity} * lanes;
  reserve(lane_memory_, 2 * capacity, [&](std::size_t bytes) { return device_.allocate(bytes); });
  args.scratch = lane_memory_.data<std::uint8_t>();
  args.payload = args.scratch + capacity;
  args.lengths = lane_bytes_.data<std::uint32_t>();
  device_.kernels().rans.encode(queue, args);
  queue.copy(downloads_.data<Downloads>()->lane_bytes, args.lengths, lanes * sizeof(std::uint32_t));
  coding_ = args;
}

CodedSymbols SymbolEncoder::finish(Queue& queue) {
  next_pass_ = 0;
  CodedSymbols coded{.unskipped_passes = std::exchange(unskipped_passes_, 0)};
  const int lanes = std::exchange(coding_.lanes, 0);
  if (lanes == 0) return coded;
  queue.wait();
  const std::uint32_t* lane_bytes = downloads_.data<Downloads>()->lane_bytes;
  coded.lane_bytes.assign(lane_bytes, lane_bytes + lanes);
  const std::size_t total = std::accumulate(lane_bytes, lane_bytes + lanes, std::size_t{0});
  reserve(host_payload_, total, [&](std::size_t bytes) { return device_.allocate_host(bytes); });
  queue.copy(host_payload_.data(), coding_.payload, total);
  queue.wait();
  coded.payload.assign(host_payload_.data<std::uint8_t>(), host_payload_.data<std::uint8_t>() + total);
  return coded;
}

}  // namespace nvc
