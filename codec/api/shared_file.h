// The caller's file, for readers that each have a position of their own.
#pragma once

#include "codec/api/boundary.h"

namespace nvc::api {

// The stream starts where the file stands. Seeking fails on a pipe, which one reader can still read.
class SharedFile {
 public:
  explicit SharedFile(const nvc_io& io);
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;

  // The file must outlive it.
  [[nodiscard]] ContainerReader open();

 private:
  [[nodiscard]] std::size_t read(std::int64_t position, std::span<std::uint8_t> bytes);

  nvc_io io_;
  std::int64_t start_;
  std::int64_t end_;       // negative without seeking
  std::int64_t position_;  // of the file, from the stream's start; -1 if it is not known
};

}  // namespace nvc::api
