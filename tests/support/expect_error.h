// Checks an Error's kind and wording.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string_view>

#include "kernels/runtime/error.h"

namespace nvc::test {

inline testing::AssertionResult fails_with(ErrorKind kind, std::string_view words,
                                           const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    if (error.kind() == kind && std::string_view(error.what()).find(words) != std::string_view::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "kind " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "no error about '" << words << "'";
}

}  // namespace nvc::test
