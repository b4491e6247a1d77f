#include "ablate/io/locate.h"

#include <system_error>

#include "ablate/base/error.h"
#include "ablate/io/glob.h"

namespace ablate {
namespace {

std::vector<DataFile> files_below(const fs::path& folder, const Glob& glob) {
  std::vector<DataFile> files;
  for (const std::string& relative : glob.files_in(folder)) {
    files.push_back({folder / relative, (folder / relative).string(), relative});
  }
  return files;
}

[[noreturn]] void reject_missing(const fs::path& path, const fs::path& base) {
  std::vector<std::string> neighbours;
  std::error_code absent;
  for (const fs::path& entry : fs::directory_iterator(path.has_parent_path() ? path.parent_path() : ".", absent)) {
    neighbours.push_back(entry.filename().string());
  }
  std::string advice = suggest(path.filename().string(), neighbours);
  if (!advice.ends_with('?')) advice = base.empty() ? "check the path" : "paths are relative to " + base.string();
  reject("{}: there is no such file; {}", path.string(), advice);
}

std::vector<DataFile> locate_here(const std::string& spec, const fs::path& base) {
  const std::optional<std::string> home = spec.starts_with("~/") ? environment("HOME") : std::nullopt;
  const fs::path start = home ? fs::path(*home) : base;
  const std::string rest = home ? spec.substr(2) : spec;
  const fs::path path = start / rest;
  std::error_code absent;
  if (fs::is_directory(path, absent)) {
    std::vector<DataFile> files = files_below(path, Glob("**"));
    if (files.empty()) reject("{}: the folder holds no files", path.string());
    return files;
  }
  if (fs::exists(path, absent)) return {{path, path.string(), ""}};
  if (!Glob::is_pattern(rest)) reject_missing(path, base);
  const Glob glob(rest);
  std::vector<DataFile> files = files_below(start / glob.folder(), glob);
  if (files.empty()) reject("{}: no file matches; * stays within a folder, and ** goes below it", path.string());
  return files;
}

}  // namespace

bool is_address(std::string_view spec) {
  const size_t end = spec.find("://");
  return end != std::string_view::npos && end > 0 && spec.find('/') > end;
}

std::vector<DataFile> locate_data(const std::string& spec, const fs::path& base, const std::string& /*split*/) {
  if (spec.empty()) reject("the data's name is empty; name a file, a folder or a pattern");
  if (is_address(spec)) reject("{}: data cannot be read from this kind of address; download it first", spec);
  return locate_here(spec, base);
}

}  // namespace ablate
