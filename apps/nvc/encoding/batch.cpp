#include "apps/nvc/encoding/batch.h"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "apps/common/interrupt.h"
#include "apps/eval/system/files.h"
#include "io/file_error.h"
#include "io/parse.h"
#include "io/video_files.h"

namespace nvc::cli {
namespace {

namespace fs = std::filesystem;

// What each stream in the folder was made from, since its name alone does not tell a finished encode from a
// trial, or from another camera's IMG_0001. A line has the fingerprints of a stream and its input, and a hash
// of the input's time and the options.
class Ledger {
 public:
  explicit Ledger(const fs::path& folder) : path_(folder / ".nvc-done") {
    std::ifstream file(path_);
    for (std::string line; std::getline(file, line);) {
      std::istringstream words(line);
      if (std::string stream, input, job; words >> stream >> input >> job) jobs_[stream][input].insert(job);
    }
  }

  enum class Origin { kNoFile, kUnknown, kOtherInput, kOtherOptions, kFinished };

  [[nodiscard]] Origin origin(const fs::path& stream, const std::string& input,
                              const std::string& job) const {
    std::error_code ignored;
    if (!fs::exists(fs::symlink_status(stream, ignored))) return Origin::kNoFile;
    const auto inputs =
        fs::is_regular_file(stream, ignored) ? jobs_.find(file_fingerprint(stream)) : jobs_.end();
    if (inputs == jobs_.end()) return Origin::kUnknown;
    const auto jobs = inputs->second.find(input);
    if (jobs == inputs->second.end()) return Origin::kOtherInput;
    return jobs->second.contains(job) ? Origin::kFinished : Origin::kOtherOptions;
  }

  void add(const std::string& stream_path, const std::string& input, const std::string& job) {
    const std::string stream = file_fingerprint(stream_path);
    jobs_[stream][input].insert(job);
    // The line starts afresh, in case a crash has cut the last one.
    std::ofstream file(path_, std::ios::app);
    if (!(file << fmt::format("\n{} {} {}", stream, input, job) << std::flush))
      throw errno_error(path_, "write");
  }

 private:
  fs::path path_;
  std::map<std::string, std::map<std::string, std::set<std::string>>> jobs_;
};

struct Item {
  std::string input;
  fs::path name;  // in the output folder, with the input's own extension
  double bytes = 0;
};

std::string stem_key(const Item& item) { return lowercase(fs::path(item.name).replace_extension()); }

class Batch {
 public:
  Batch(const std::vector<std::string>& inputs, fs::path folder, const EncodeSettings& settings)
      : folder_(std::move(folder)), settings_(settings), ledger_(folder_) {
    for (const std::string& input : inputs) add(input, inputs.size() == 1);
    std::map<fs::path, std::string> inputs_by_name;
    std::vector<std::string> all_inputs;
    for (Item& item : items_) {
      if (const auto [other, is_new] = inputs_by_name.emplace(item.name, item.input); !is_new) {
        throw Error(ErrorKind::kUsage,
                    fmt::format("{} and {} would get one name; give their folders as the inputs",
                                other->second, item.input));
      }
      ++stems_[stem_key(item)];
      std::error_code unknown;
      const std::uintmax_t size = fs::file_size(item.input, unknown);
      bytes_left_ += item.bytes = unknown ? 0 : static_cast<double>(size);
      all_inputs.push_back(item.input);
      outputs_.insert(outputs_.end(), {short_name(item), long_name(item)});
    }
    refuse_same_files(all_inputs, outputs_);
  }

  [[nodiscard]] const std::vector<std::string>& possible_outputs() const { return outputs_; }

  void run(const LoadedEngine& engine) {
    eval::make_folder(folder_);
    for (std::size_t index = 0; index < items_.size(); ++index) {
      throw_if_interrupted();
      try {
        encode(items_[index], fmt::format("[{}/{}] ", index + 1, items_.size()), engine);
      } catch (const Error& error) {
        throw_if_interrupted();
        // A wrong option is wrong for all.
        if (error.kind() == ErrorKind::kUsage && std::string_view(error.what()).starts_with("--")) throw;
        const std::string message = error.what();
        const std::string& input = items_[index].input;
        report_error(message.find(input) == std::string::npos ? input + ": " + message : message);
        ++(error.kind() == ErrorKind::kDamaged ? damaged_ : failed_);
      } catch (const std::bad_alloc&) {
        report_error(items_[index].input + ": out of memory");
        ++failed_;
      }
      bytes_left_ -= items_[index].bytes;
    }
    report();
  }

 private:
  // A folder among several inputs keeps its name.
  void add(const std::string& input, bool is_alone) {
    std::error_code ignored;
    if (!fs::is_directory(input, ignored)) {
      if (input == "-" || fs::is_other(input, ignored))
        throw file_error(input_name(input), "only files and folders can go to a folder", ErrorKind::kUsage);
      items_.push_back({input, fs::path(input).filename()});
      return;
    }
    const FolderListing listing = list_folder(input);
    const fs::path parent = is_alone ? fs::path() : fs::canonical(input).filename();
    for (const fs::path& video : listing.videos)
      items_.push_back({video, parent / video.lexically_relative(input)});
    for (const fs::path& other : listing.others) {
      if (lowercase_extension(other) != ".nvc") others_.push_back(other);
    }
  }

  [[nodiscard]] std::string short_name(const Item& item) const {
    return (folder_ / item.name).replace_extension(".nvc");
  }
  [[nodiscard]] std::string long_name(const Item& item) const {
    return (folder_ / item.name).string() + ".nvc";
  }

  // a.mp4 gives a.nvc, or a.mp4.nvc if that belongs to another input. A name that it has once got stays.
  [[nodiscard]] std::string choose_name(const Item& item, const std::string& input,
                                        const std::string& job) const {
    using enum Ledger::Origin;
    const Ledger::Origin origin = ledger_.origin(short_name(item), input, job);
    if (origin == kFinished || origin == kOtherOptions) return short_name(item);
    std::error_code ignored;
    const bool is_taken = origin == kOtherInput || stems_.at(stem_key(item)) > 1;
    return is_taken || fs::exists(long_name(item), ignored) ? long_name(item) : short_name(item);
  }

  void encode(const Item& item, const std::string& label, const LoadedEngine& engine) {
    using enum Ledger::Origin;
    const std::string input = file_fingerprint(item.input);
    const std::string job = eval::hash_of_text(
        fmt::format("{}\n{}\n{}", fmt::join(settings_.given, "\n"), modification_time_text(item.input),
                    engine.own_model_file.empty() ? 0 : engine.engine.model_hash()));
    const std::string output = choose_name(item, input, job);
    const Ledger::Origin origin = ledger_.origin(output, input, job);
    if (origin == kFinished) {
      ++skipped_;
      return;
    }
    if (origin == kOtherInput)
      throw file_error(output,
                       fmt::format("was made from another file than {}; move it away first", item.input));
    if (origin != kNoFile && !settings_.overwrite) {
      throw file_error(output,
                       fmt::format("exists, but is no finished encode of {} with these options; add -y to "
                                   "overwrite it",
                                   item.input));
    }
    eval::make_folder(fs::path(output).parent_path());
    std::error_code unknown;
    const fs::file_time_type modified = fs::last_write_time(item.input, unknown);
    std::int64_t bytes = 0;
    const BatchPlace place{label, [&](double share) { return outlook(item.bytes * share); },
                           [&](OutputFile& file, bool is_damaged) {
                             file.set_modification_time(modified);
                             bytes = file.size();
                             if (file.seekable())
                               ledger_.add(file.temporary(), input, is_damaged ? "damaged" : job);
                           }};
    EncodeJob(settings_, item.input, output, &place).run(engine);
    ++encoded_;
    input_bytes_ += item.bytes;
    output_bytes_ += bytes;
  }

  // By the inputs' sizes.
  [[nodiscard]] double outlook(double bytes_of_current) const {
    return clock_.seconds() * (bytes_left_ - bytes_of_current) /
           std::max(input_bytes_ + bytes_of_current, 1.0);
  }

  void report() const {
    if (!others_.empty()) {
      notice(fmt::format("left out {}, not videos by their names, such as {}",
                         count_of(std::ssize(others_), "file"), others_[0].string()));
    }
    std::string summary = fmt::format("{}: {} encoded", folder_.string(), count_of(encoded_, "file"));
    if (input_bytes_ > 0 && !settings_.reader.has_range()) {
      summary += fmt::format(" into {} bytes ({:.1f}% of the inputs)", output_bytes_,
                             100 * static_cast<double>(output_bytes_) / input_bytes_);
    }
    for (const auto& [count, words] : {std::pair(skipped_, "finished earlier"),
                                       {damaged_, "damaged and kept in part"},
                                       {failed_, "failed"}}) {
      if (count > 0) summary += fmt::format(", {} {}", count, words);
    }
    if (failed_ + damaged_ > 0) throw Error(failed_ > 0 ? ErrorKind::kFailed : ErrorKind::kDamaged, summary);
    notice(summary);
  }

  fs::path folder_;
  const EncodeSettings& settings_;
  Ledger ledger_;
  std::vector<Item> items_;
  std::vector<fs::path> others_;
  std::vector<std::string> outputs_;
  std::map<std::string, int> stems_;  // how many inputs have each
  Stopwatch clock_;
  double bytes_left_ = 0;
  double input_bytes_ = 0;  // of those that have been encoded
  std::int64_t output_bytes_ = 0;
  int encoded_ = 0;
  int skipped_ = 0;
  int damaged_ = 0;
  int failed_ = 0;
};

}  // namespace

void encode_batch(const std::vector<std::string>& inputs, const std::string& folder,
                  const EncodeSettings& settings, const EngineArguments& engine) {
  Batch batch(inputs, folder, settings);
  for (const std::string& output : batch.possible_outputs()) engine.protect_model(output);
  try {
    batch.run(LoadedEngine(engine));
  } catch (const Interrupted&) {
    throw Error(ErrorKind::kFailed, "run the same command again to resume");
  }
}

}  // namespace nvc::cli
