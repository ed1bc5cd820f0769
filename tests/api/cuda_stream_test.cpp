// Frames in CUDA memory, written and read by work that is still queued on the caller's stream.
#include <cuda_runtime_api.h>

#include <thread>

#include "tests/api/fixture.h"

namespace nvc::test {
namespace {

// Holds up what is queued after it for longer than the library needs to get there.
void stall(cudaStream_t stream) {
  const auto sleep = [](void* /*nothing*/) { std::this_thread::sleep_for(std::chrono::milliseconds(20)); };
  EXPECT_EQ(cudaLaunchHostFunc(stream, sleep, nullptr), cudaSuccess);
}

TEST_F(Api, CudaFramesFollowTheCallersStream) {
  Device& device = fastest_engine().device();
  if (!device.is_gpu()) GTEST_SKIP() << "there is no GPU";
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  const nvc_io io{.struct_size = sizeof io, .cuda_stream = stream};
  const FrameLayout& layout = clip_.format.layout;
  const Encoding expected = encode(fastest_engine(), clip_, {.low_delay = true});
  const Buffer host = device.allocate_host(kFrames * layout.bytes());
  const auto slot = [&](std::int64_t index) { return host.data<std::uint8_t>() + index * layout.bytes(); };
  const Frame surface{layout, nullptr, 0, device.allocate(layout.bytes()).owner()};

  auto encoder = make_encoder("low-delay=1", &io);
  auto decoder = make_decoder("memory=cuda", &io);
  const auto receive_frames = [&] {
    for (nvc_frame frame{.struct_size = sizeof frame};
         nvc_decoder_receive(decoder.get(), &frame) == NVC_OK;) {
      stall(stream);
      cudaMemcpyAsync(slot(frame.number), frame.planes[0], layout.bytes(), cudaMemcpyDeviceToHost, stream);
    }
  };
  for (int index = 0; index < kFrames; ++index) {
    std::memcpy(slot(index), clip_.frames[index].data(), layout.bytes());
    nvc_frame frame = api::export_frame(surface);
    frame.timestamp = clip_.frames[index].timestamp;
    stall(stream);
    cudaMemcpyAsync(frame.planes[0], slot(index), layout.bytes(), cudaMemcpyHostToDevice, stream);
    ASSERT_EQ(nvc_encoder_send(encoder.get(), &frame), NVC_OK) << nvc_last_error();
    nvc_packet packet{.struct_size = sizeof packet};
    ASSERT_EQ(nvc_encoder_receive(encoder.get(), &packet), NVC_OK);
    EXPECT_EQ(Bytes(packet.data, packet.data + packet.size), expected.packets[index].bytes);
    ASSERT_EQ(nvc_decoder_send(decoder.get(), &packet), NVC_OK);
    receive_frames();
  }
  EXPECT_EQ(nvc_decoder_finish(decoder.get()), NVC_OK);
  receive_frames();
  encoder.reset();
  decoder.reset();
  for (int index = 0; index < kFrames; ++index)
    EXPECT_EQ(Bytes(slot(index), slot(index + 1)), expected.pictures[index].samples);
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
}

}  // namespace
}  // namespace nvc::test
