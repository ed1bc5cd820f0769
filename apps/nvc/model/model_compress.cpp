#include "apps/nvc/model/model_compress.h"

#include <fmt/core.h>

#include <atomic>
#include <cmath>
#include <mutex>

#include "apps/common/console.h"
#include "apps/nvc/model/frame_shares.h"
#include "apps/nvc/model/model_trial.h"
#include "nn/compress/compression_plan.h"

namespace nvc::cli {
namespace {

using ops::LayerForm;

// A layer is tried at the fewest bits, where its loss stands out from the encoder's noise. Each further bit
// quarters the error, down to that of the rounding to int8 which follows.
constexpr int kFewestBits = 2;
constexpr int kMostBits = 6;
constexpr double kRoundingShare = 1.0 / 64;
// Many layers of a large model lose less than that noise even then, so their error is magnified.
constexpr float kMagnification = 2;
// Any change moves a measurement by about this much.
constexpr double kNoise = 5e-4;
// What packing can add to an array's description.
constexpr int kFieldBytes = 80;
// Every level divides a picture of this side.
constexpr int kSide = 1 << kCoarsestLevel;

struct Candidate : ops::MatrixGroup {
  std::vector<ops::Hessians> hessians;
};

bool is_decoded(const Layer& layer) { return !layer.graph->encoder_only()[layer.node->output]; }

bool has_choice(const ops::LayerChoices& layer) { return layer.forms.size() > 1; }

double count_weights(const Model& model) {
  std::size_t count = 0;
  for (const auto& [name, array] : model.arrays) {
    if (name.ends_with(".weights"))
      count += std::visit([](const auto& values) { return values.size(); }, array);
  }
  return static_cast<double>(count);
}

double most_bytes(const CompressOptions& options, double weights) {
  return options.most_kilobytes > 0
             ? 1000.0 * options.most_kilobytes
             : std::max(1000.0 * kLeastDefaultKilobytes, weights * kDefaultBitsPerWeight / 8);
}

class Compressor {
 public:
  Compressor(std::shared_ptr<Device> device, const Model& original, const CompressOptions& options)
      : device_(std::move(device)),
        options_(options),
        model_(std::make_shared<Model>(original)),
        shares_(frame_shares(original)) {
    ops::halve_floats(*model_);
    double multiply_adds = 0;  // to decode a mean frame
    for (const Layer& layer : model_->layers()) {
      for (const ops::MatrixGroup& group : ops::matrix_groups(layer)) add_layer(group);
      if (is_decoded(layer))
        multiply_adds += shares_.at(layer.name()) * layer.graph->multiply_adds(*layer.node, kSide, kSide);
    }
    fixed_bytes_ += static_cast<double>(serialise_model(*model_).size());
    const double weights = count_weights(*model_);
    goals_ = {most_bytes(options, weights) - fixed_bytes_, multiply_adds * options.sparse_percent / 100,
              weights * options.trellis_percent / 100};
    drop_needless_forms();
  }

  std::vector<std::uint8_t> run() {
    static_cast<void>(plan());
    notice(fmt::format("calibrating on {}", count_of(std::ssize(options_.clips), "clip")));
    const ModelTrial trial(device_, model_, options_.clips, options_.reader);
    const auto count = std::ranges::count_if(choices_, has_choice);
    std::atomic<std::size_t> tried = 0;
    for_each_job(*device_, layers_.size(), [&](std::size_t index) {
      if (!has_choice(choices_[index])) return;
      const std::string losses = try_layer(trial, index);
      notice(fmt::format("tried {} of {}: {} {}", ++tried, count, layers_[index].name(), losses));
    });

    Model small = apply(plan());
    check_model(small);
    std::vector<std::uint8_t> file = serialise_model(small);
    notice(fmt::format("{} bytes; the calibration clips take {:+.1f}% bits at equal PSNR", file.size(),
                       100 * std::expm1(trial.loss_of(std::move(small)))));
    return file;
  }

 private:
  void add_layer(const ops::MatrixGroup& layer) {
    LayerForm present;
    bool is_sparse = true;
    for (const std::string& matrix : layer.matrices) {
      const StoredForm stored = stored_form(*model_, matrix + ".weights");
      present.bytes += static_cast<double>(stored.bytes);
      is_sparse = is_sparse && stored.packing == Packing::kSparse;
      fixed_bytes_ += kFieldBytes;
    }
    fixed_bytes_ -= present.bytes;
    ops::LayerChoices choices{static_cast<double>(layer.weights(*model_)), 0, {present}};
    for (int bits = kFewestBits; bits <= kMostBits; ++bits)
      choices.forms.push_back({Packing::kTrellis, bits, choices.weights * bits / 8});
    if (layer.kind == ops::MatrixGroup::Kind::kFeedForward && is_decoded(layer) &&
        options_.sparse_percent > 0) {
      choices.decode_multiply_adds =
          shares_.at(layer.name()) * layer.block_multiply_adds(*model_, kSide, kSide);
      // Pruning another block in its place would waste what training has made up for.
      if (is_sparse) choices.forms.clear();
      const std::size_t bytes =
          WeightPacking{.sparse = true}.bytes(static_cast<std::size_t>(choices.weights));
      choices.forms.push_back({Packing::kSparse, 8, static_cast<double>(bytes)});
    }
    layers_.push_back({layer, {}});
    choices_.push_back(choices);
  }

  // Trellis codes take most of the trials, and no plan uses them unless a goal asks for it.
  void drop_needless_forms() {
    double bytes = 0;
    for (const ops::LayerChoices& layer : choices_) bytes += layer.forms.front().bytes;
    if (goals_.least_trellis_weights > 0 || bytes > goals_.most_bytes) return;
    for (ops::LayerChoices& layer : choices_)
      std::erase_if(layer.forms, [](const LayerForm& form) { return form.packing == Packing::kTrellis; });
  }

  // Sets the losses of its forms, and describes them.
  std::string try_layer(const ModelTrial& trial, std::size_t index) {
    Candidate& layer = layers_[index];
    const auto queue = device_->make_queue();
    ops::Context context(*device_, *queue, ops::CoreKernels{});
    layer.hessians = trial.inputs().hessians(context, layer);
    std::string text;
    const auto measure = [&](const LayerForm& form, const std::string& words) {
      Model changed = *model_;
      change(context, changed, layer, form);
      const bool is_same = changed.arrays == model_->arrays;
      double share = 1;  // of the measured loss
      if (form.packing == Packing::kTrellis) {
        for (const std::string& matrix : layer.matrices)
          ops::magnify_error(changed, *model_, matrix, kMagnification);
        share /= kMagnification * kMagnification;
      }
      const double loss = is_same ? 0 : trial.loss_of(std::move(changed));
      text +=
          fmt::format("{} {:+.2f}% {}", text.empty() ? "takes" : ",", 100 * std::expm1(share * loss), words);
      return share * (std::max(loss, 0.0) + kNoise);
    };
    double coarsest = 0;
    for (LayerForm& form : choices_[index].forms) {
      if (form.bits == kFewestBits) coarsest = measure(form, fmt::format("at {} bits", kFewestBits));
      if (form.packing == Packing::kTrellis)
        form.loss = coarsest * (std::pow(4, kFewestBits - form.bits) + kRoundingShare);
      if (form.packing == Packing::kSparse) form.loss = measure(form, "as 2:4");
    }
    return text;
  }

  static void change(ops::Context& context, Model& model, const Candidate& layer, const LayerForm& form) {
    for (std::size_t i = 0; i < layer.matrices.size(); ++i) {
      const ops::Hessians& hessians = layer.hessians[i];
      if (form.packing == Packing::kSparse) ops::prune_matrix(model, layer.matrices[i], hessians);
      if (form.packing == Packing::kTrellis)
        ops::trellis_code_matrix(context, model, layer.matrices[i], form.bits, hessians);
    }
  }

  // Throws unless it meets the goals.
  [[nodiscard]] std::vector<LayerForm> plan() const {
    std::vector<LayerForm> forms = ops::plan_compression(choices_, goals_);
    double bytes = 0;
    double sparse = 0;
    double trellis = 0;
    for (std::size_t i = 0; i < forms.size(); ++i) {
      bytes += forms[i].bytes;
      if (forms[i].packing == Packing::kSparse) sparse += choices_[i].decode_multiply_adds;
      if (forms[i].packing == Packing::kTrellis) trellis += choices_[i].weights;
    }
    const auto refuse = [](const std::string& why) { throw Error(ErrorKind::kUsage, why); };
    if (sparse < goals_.least_sparse_multiply_adds) {
      refuse(fmt::format("this model's blocks allow --sparse {:.0f} at most",
                         std::floor(options_.sparse_percent * sparse / goals_.least_sparse_multiply_adds)));
    }
    if (trellis < goals_.least_trellis_weights) {
      refuse(fmt::format("the layers that are not sparse allow --trellis {:.0f} at most",
                         std::floor(options_.trellis_percent * trellis / goals_.least_trellis_weights)));
    }
    if (bytes > goals_.most_bytes)
      refuse(fmt::format("this model needs --kilobytes {:.0f} at least",
                         std::ceil((fixed_bytes_ + bytes) / 1000)));
    return forms;
  }

  [[nodiscard]] Model apply(const std::vector<LayerForm>& forms) const {
    Model small = *model_;
    std::mutex mutex;
    for_each_job(*device_, layers_.size(), [&](std::size_t index) {
      if (forms[index].packing == Packing::kNone || !has_choice(choices_[index])) return;
      Model piece;
      for (const std::string& matrix : layers_[index].matrices) {
        for (const char* part : {".weights", ".scales"})
          piece.arrays[matrix + part] = model_->arrays.at(matrix + part);
      }
      const auto queue = device_->make_queue();
      ops::Context context(*device_, *queue, ops::CoreKernels{});
      change(context, piece, layers_[index], forms[index]);
      const std::lock_guard lock(mutex);
      for (auto& [name, array] : piece.arrays) small.arrays[name] = std::move(array);
      for (auto& [name, coded] : piece.trellises) small.trellises[name] = std::move(coded);
    });
    return small;
  }

  std::shared_ptr<Device> device_;
  const CompressOptions& options_;
  std::shared_ptr<Model> model_;
  std::map<std::string, double> shares_;
  std::vector<Candidate> layers_;
  std::vector<ops::LayerChoices> choices_;  // for each layer
  double fixed_bytes_ = 0;                  // of all but the layers' int8 weights
  ops::CompressionGoals goals_;
};

}  // namespace

std::vector<std::uint8_t> compress_model(const std::shared_ptr<Device>& device, const Model& original,
                                         const CompressOptions& options) {
  return Compressor(device, original, options).run();
}

}  // namespace nvc::cli
