// Encodes one frame at a time, on a queue and with working memory of its own.
#pragma once

#include "codec/decoder/reconstructor.h"
#include "codec/encoder/block_copy_search.h"
#include "codec/encoder/gop.h"
#include "entropy/symbol_encoder.h"

namespace nvc {

class FrameEncoder {
 public:
  // A whole frame, or the base layer of one.
  struct Layer {
    CodedFrame coded;  // its header is given
    BlockMap blocks;   // its QP offsets are given
    Picture source;
    References references;
    FrameEffort effort;
  };

  struct Job : Layer {
    FramePlace place;
    Buffer search_start;               // the lookahead's motion, if there is any
    std::size_t max_bytes = SIZE_MAX;  // the frame is coarsened, and at last skipped, until its packet fits
    int raised_by = 0;                 // in QP codes
    Frame output;

    void release() {
      source = {};
      search_start = {};
    }
  };

  // If `profile` is set, each stage's time is added to it.
  FrameEncoder(const Engine& engine, const FrameLayout& layout, StageSeconds* profile);
  // After an error, work that uses the members' memory may still be queued.
  ~FrameEncoder() { queue_.reset(); }
  FrameEncoder(const FrameEncoder&) = delete;
  FrameEncoder& operator=(const FrameEncoder&) = delete;

  void code(Job& job, const std::function<void()>& publish);

 private:
  void code_once(Job& job, const std::function<void()>& publish);
  void prepare_keyframe(Job& job);
  void code_base_layer(Job& job, const BlockCopies& copies, const Picture& host);
  void search_motion(const Job& job);
  void reconstruct(Layer& layer);
  [[nodiscard]] std::span<const float> download_cell_figures();
  void code_motion(Layer& layer);
  void start_symbols(const Layer& layer);
  void finish_symbols(Layer& layer);

  const Engine& engine_;
  FrameLayout layout_;
  std::unique_ptr<Queue> queue_;
  StageClock clock_;
  Reconstructor reconstructor_;
  std::map<int, SymbolEncoder> symbols_;  // by graph
  MotionSearch search_;
  // For each cell: its coded energy before the network runs, or its coding gain afterwards.
  Buffer cell_figures_;
  Buffer host_cell_figures_;
};

}  // namespace nvc
