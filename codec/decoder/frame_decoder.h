// Decodes one frame at a time, on a queue and with working memory of its own.
#pragma once

#include <string>

#include "codec/decoder/decoder.h"
#include "codec/decoder/reconstructor.h"
#include "entropy/symbol_decoder.h"

namespace nvc {

// What happened to the input before a packet. It travels with the packet's job, so that its effect does not
// depend on how many frames are in flight.
struct InputNotes {
  std::string damage;
  std::int64_t concealable_frames = 0;  // how many more the input can account for
};

class FrameDecoder {
 public:
  struct Job {
    CodedFrame coded;
    FramePlace place;
    References references;
    InputNotes notes;
    Buffer parsed_motion;  // in host memory
    Derivation derivation;
    Frame output;
    std::uint64_t output_hash = 0;

    void release() { parsed_motion = {}; }
  };

  FrameDecoder(const Engine& engine, const FrameLayout& layout, bool halved, const DecoderOptions& options);
  // After an error, work that uses the members' memory may still be queued.
  ~FrameDecoder() { queue_.reset(); }
  FrameDecoder(const FrameDecoder&) = delete;
  FrameDecoder& operator=(const FrameDecoder&) = delete;

  // The part of decoding that needs no references. code() does it if it has not been done.
  static void parse_motion(const Engine& engine, const FrameLayout& coded_layout, Job& job);
  void code(Job& job, const std::function<void()>& publish);

 private:
  void run_networks(Job& job);
  void decode_layers(const CodedFrame& coded, const References& references,
                     const Derivation& derivation = {});
  void decode_layer(const CodedFrame& coded, int layer, const CodedDetail& detail);
  void decode_soft_alpha(Job& job);
  void decode_exact_layers(Job& job);

  const Engine& engine_;
  FrameLayout layout_;  // as coded
  bool keep_on_device_;
  std::unique_ptr<Queue> queue_;
  StageClock clock_;
  Reconstructor reconstructor_;
  std::optional<SymbolDecoder> symbols_;  // made on demand
  BlockMap blocks_;
  std::shared_ptr<ReferencePicture> hidden_layer_;
  DecodedPicture soft_alpha_;
};

}  // namespace nvc
