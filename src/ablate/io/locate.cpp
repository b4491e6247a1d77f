#include "ablate/io/locate.h"

#include <algorithm>
#include <system_error>

#include "ablate/base/error.h"
#include "ablate/io/bucket/transfer.h"
#include "ablate/io/glob.h"
#include "ablate/io/hub/data.h"
#include "ablate/io/inputs.h"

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
  // The same name in another format.
  const auto stem_of = [](const std::string& name) { return name.substr(0, name.find('.', 1)); };
  const auto namesake = std::ranges::find(neighbours, stem_of(path.filename().string()), stem_of);
  if (!advice.ends_with('?') && namesake != neighbours.end()) advice = strf("did you mean '{}'?", *namesake);
  if (!advice.ends_with('?')) advice = base.empty() ? "check the path" : "paths are relative to " + base.string();
  reject("{}: there is no such file; {}", path.string(), advice);
}

std::vector<DataFile> locate_here(const std::string& spec, const fs::path& base) {
  const fs::path home = spec.starts_with("~/") ? input_home() : fs::path();
  const fs::path start = home.empty() ? base : home;
  const std::string rest = home.empty() ? spec : spec.substr(2);
  const fs::path path = input_path(start, rest);
  std::error_code absent;
  if (fs::is_directory(path, absent)) {
    std::vector<DataFile> files = files_below(path, Glob("**"));
    if (files.empty()) reject("{}: the folder holds no files", path.string());
    return files;
  }
  if (fs::exists(path, absent)) return {{path, path.string(), ""}};
  if (!Glob::is_pattern(rest)) reject_missing(path, base);
  const Glob glob(rest);
  std::vector<DataFile> files = files_below(input_path(start, glob.folder()), glob);
  if (files.empty()) reject("{}: no file matches; * stays within a folder, and ** goes below it", path.string());
  return files;
}

std::vector<DataFile> locate_in_bucket(const BucketAddress& address, bool is_folder) {
  if (const auto object = is_folder || address.name.empty() ? std::nullopt : bucket::find(address)) {
    bucket::fetch_to_cache(address.str(), {*object});
    return {{bucket::cached_path(address), address.str(), ""}};
  }
  BucketAddress folder = address;
  Glob glob("**");
  std::vector<bucket::Object> objects = bucket::files_in(folder);
  if (objects.empty() && Glob::is_pattern(address.name)) {
    glob = Glob(address.name);
    folder = BucketAddress::parse((BucketAddress{address.bucket} / glob.folder()).str());
    objects = bucket::list(address.bucket, address.name.substr(0, address.name.find_first_of("*?[")));
  } else {
    bucket::prune_cache(folder, objects);
  }
  std::erase_if(objects, [&](const bucket::Object& object) {
    return object.is_folder_mark() || !glob.matches(path_below(folder, object));
  });
  if (objects.empty()) {
    reject("{}: nothing in the bucket matches; `gcloud storage ls gs://{}/**` shows what is there", address.str(),
           address.bucket);
  }
  bucket::fetch_to_cache(address.str(), objects);
  std::vector<DataFile> files;
  files.reserve(objects.size());
  for (const bucket::Object& object : objects) {
    files.push_back({bucket::cached_path(object.address), object.address.str(), path_below(folder, object)});
  }
  return files;
}

// The longest folder that holds all of them, with its final '/'.
std::string common_folder(const std::vector<std::string>& paths) {
  std::string_view start = paths.front();
  for (const std::string& path : paths) start = {start.begin(), std::ranges::mismatch(start, path).in1};
  return std::string(start.substr(0, start.rfind('/') + 1));
}

std::vector<DataFile> locate_on_hub(const HubDataName& name, const std::string& split) {
  note_hub_input();
  const HubData data(name);
  const HubSplit chosen = data.splits(split).front();
  const std::vector<fs::path> paths = data.fetch_to_cache(chosen.paths);
  const std::string folder = common_folder(chosen.paths);
  std::vector<DataFile> files;
  for (size_t i = 0; i < paths.size(); ++i) {
    const std::string& path = chosen.paths[i];
    files.push_back({paths[i], data.describe(path), path == name.path ? "" : path.substr(folder.size())});
  }
  return files;
}

}  // namespace

bool is_address(std::string_view spec) {
  const size_t end = spec.find("://");
  return end != std::string_view::npos && end > 0 && spec.find('/') > end;
}

std::vector<DataFile> locate_data(const std::string& spec, const fs::path& base, const std::string& split) {
  if (spec.empty()) reject("the data's name is empty; name a file, a folder or a pattern");
  if (BucketAddress::is_one(spec)) return locate_in_bucket(BucketAddress::parse(spec), spec.ends_with('/'));
  if (HubDataName::is_one(spec)) return locate_on_hub(HubDataName::parse(spec), split);
  if (is_address(spec)) reject("{}: of addresses, only gs:// and hf:// can be read; download it first", spec);
  std::vector<DataFile> files = locate_here(spec, base);
  for (const DataFile& file : files) note_input(file.path);
  return files;
}

}  // namespace ablate
