// Strict reading of a JSON object's fields.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "kernels/runtime/error.h"

namespace nvc {

// Quotes and escapes a name from a file, so that a message stays one line.
inline std::string quote_name(const std::string& name) {
  return nlohmann::json(name.substr(0, 64)).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

inline int json_integer(const nlohmann::json& value, int low, int high) {
  if (!value.is_number_integer() || value.get<double>() < low || value.get<double>() > high) {
    throw Error(ErrorKind::kFailed,
                "a field must be an integer from " + std::to_string(low) + " to " + std::to_string(high));
  }
  return value.get<int>();
}

// A field that nobody reads may change what a model means, so finish() refuses it.
class JsonFields {
 public:
  explicit JsonFields(const nlohmann::json& object) : object_(object) {
    if (!object.is_object()) throw Error(ErrorKind::kFailed, "an object is expected in its description");
  }

  [[nodiscard]] bool has(const std::string& key) const { return object_.contains(key); }
  const nlohmann::json& at(const std::string& key) {
    if (!has(key)) throw Error(ErrorKind::kFailed, "the field " + quote_name(key) + " is missing");
    read_.insert(key);
    return object_[key];
  }
  std::string text(const std::string& key) { return at(key).get<std::string>(); }
  int integer(const std::string& key) { return json_integer(at(key), 0, 1 << 28); }
  // False if it is absent.
  bool flag(const std::string& key) { return has(key) && at(key).get<bool>(); }
  // The field's place among `names`.
  int choice(const std::string& key, std::span<const std::string_view> names) {
    const std::string name = text(key);
    const auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end()) throw unknown(key, name);
    return static_cast<int>(found - names.begin());
  }

  void finish() const {
    for (const auto& item : object_.items()) {
      if (!read_.contains(item.key())) throw unknown("field", item.key());
    }
  }

 private:
  static Error unknown(const std::string& what, const std::string& name) {
    return {ErrorKind::kFailed, "this version of nvc does not know the " + what + " " + quote_name(name)};
  }

  const nlohmann::json& object_;
  std::set<std::string> read_;
};

}  // namespace nvc
