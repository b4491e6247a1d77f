#include "ablate/io/hub/data_name.h"

#include "ablate/base/error.h"
#include "ablate/io/hub/cache.h"
#include "ablate/io/inner_path.h"

namespace ablate {
namespace {

constexpr size_t kNone = std::string_view::npos;

// Removes and returns all before the first of `ends`, looking from `start`.
std::string take_until(std::string_view& text, std::string_view ends, size_t start = 0) {
  const std::string taken(text.substr(0, text.find_first_of(ends, start)));
  text.remove_prefix(taken.size());
  return taken;
}

bool take(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

// A '/' would start the path, so it is written %2F, except in the hub's own refs/convert/NAME and refs/pr/N.
std::string take_revision(std::string_view& text) {
  if (take(text, "~parquet")) return std::string(HubDataName::kParquetRevision);
  const bool is_own = text.starts_with("refs/convert/") || text.starts_with("refs/pr/");
  std::string revision = take_until(text, "/:", is_own ? text.find('/', text.find('/') + 1) + 1 : 0);
  for (size_t at = 0; (at = lowercase(revision).find("%2f")) != kNone;) revision.replace(at, 3, "/");
  return revision;
}

}  // namespace

HubDataName HubDataName::parse(const std::string& text) {
  std::string_view rest = text;
  take(rest, "hf://");
  take(rest, "datasets/");
  HubDataName name;
  name.repository = take_until(rest, "/@:");
  if (take(rest, "/")) name.repository += "/" + take_until(rest, "/@:");
  if (take(rest, "@")) name.revision = take_revision(rest);
  if (take(rest, "/")) {
    name.path = rest.substr(0, rest.find_last_not_of('/') + 1);
    rest = {};
  }
  if (take(rest, ":")) name.first_word = take_until(rest, ":");
  if (take(rest, ":")) name.second_word = take_until(rest, ":");
  if (!rest.empty() || !is_hub_name(name.repository) || !is_inner_path(name.revision) ||
      (!name.path.empty() && !is_inner_path(name.path))) {
    reject(
        "{}: this is not a data set's name; write hf://OWNER/NAME[@REVISION][:CONFIG][:SPLIT], such as "
        "hf://nyu-mll/glue:sst2:train",
        text);
  }
  return name;
}

std::string HubDataName::repository_address() const {
  const std::string shown = revision == kParquetRevision ? "~parquet" : url_encode(revision);
  return "hf://" + repository + (revision == "main" ? "" : "@" + shown);
}

}  // namespace ablate
