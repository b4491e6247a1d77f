#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ablate/base/files.h"

namespace ablate {

// A pattern over paths: `*`, `?` and `[a-z]` within one part, and `**` for any number of parts. It matches files only.
class Glob {
 public:
  explicit Glob(std::string_view pattern);

  static bool is_pattern(std::string_view text) { return text.find_first_of("*?[") != std::string_view::npos; }

  // The leading parts that hold no wildcard, with a final '/'; or "".
  const std::string& folder() const { return folder_; }
  // Whether a path below folder() matches. Only a part that spells out its first letter matches clutter, and
  // none matches what an unfinished download or write has left.
  bool matches(std::string_view relative) const;
  // The matching files below `folder`, which stands for folder(), as sorted relative paths. Follows links.
  std::vector<std::string> files_in(const fs::path& folder) const;

 private:
  // For each number of the pattern's parts, whether that many can match `relative`.
  std::vector<bool> progress(std::string_view relative) const;
  void collect(const fs::path& folder, const std::string& below, std::vector<fs::path> above,
               std::vector<std::string>& found) const;

  std::string folder_;
  std::vector<std::string> parts_;
};

// Whether a file or folder of this name is what tools leave beside data: hidden files, __MACOSX, _SUCCESS and the like.
bool is_clutter(std::string_view name);

}  // namespace ablate
