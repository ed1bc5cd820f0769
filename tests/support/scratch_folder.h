// A temporary folder, with files in it and shell commands run in it.
#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <string>

namespace nvc::test {

struct ShellResult {
  int code = 0;
  std::string out;
  std::string err;
};

class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = std::filesystem::temp_directory_path() / "nvc-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
    root_ = name;
    std::filesystem::create_directory(root_ / "files");
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  [[nodiscard]] std::string path(const std::string& name) const { return root_ / "files" / name; }
  void write(const std::string& name, const std::string& bytes) const {
    std::ofstream(path(name), std::ios::binary) << bytes;
  }
  [[nodiscard]] std::string read(const std::string& name) const {
    std::ostringstream bytes;
    bytes << std::ifstream(path(name), std::ios::binary).rdbuf();
    return bytes.str();
  }
  [[nodiscard]] std::set<std::string> names() const {
    std::set<std::string> found;
    for (const auto& entry : std::filesystem::directory_iterator(path("")))
      found.insert(entry.path().filename());
    return found;
  }

  // Runs a bash script. What it prints does not show among the names.
  [[nodiscard]] ShellResult shell(const std::string& script) const {
    write("../script", script);
    const std::string command =
        "cd '" + path("") + "' && timeout 300 bash ../script </dev/null >../out 2>../err";
    const int status =
        std::system(command.c_str());  // NOLINT(concurrency-mt-unsafe): tests run one at a time
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read("../out"), read("../err")};
  }

 private:
  std::filesystem::path root_;
};

}  // namespace nvc::test
