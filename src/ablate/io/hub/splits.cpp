#include "ablate/io/hub/splits.h"

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "ablate/io/glob.h"

namespace ablate {
namespace {

using Paths = std::vector<std::string>;

const std::vector<Paths> kSplitWords = {
    {"train", "training"}, {"validation", "valid", "dev", "val"}, {"test", "testing", "eval", "evaluation"}};

// In a draw, the earlier format wins. TFRecord is ours: `datasets` does not read it.
const std::vector<Paths> kFormats = {{"parquet"},           {"arrow"}, {"jsonl", "json", "ndjson"},
                                     {"csv", "tsv"},        {"txt"},   {"tfrecord", "tfrecords"},
                                     {"jpg", "jpeg", "png"}};

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool describes_data(const std::string& path) {
  static constexpr std::array<std::string_view, 5> kNames = {"README.md", "config.json", "dataset_info.json",
                                                             "dataset_infos.json", "dataset_dict.json"};
  return std::ranges::count(kNames, file_name(path)) > 0;
}

// The place in kFormats, or its size. Any suffix counts, as in a.jsonl.gz.
size_t format_of(const std::string& path) {
  const Paths parts = split(lowercase(file_name(path)), '.');
  const auto is_named = [&](const Paths& suffixes) {
    return std::find_first_of(parts.begin() + 1, parts.end(), suffixes.begin(), suffixes.end()) != parts.end();
  };
  return std::ranges::find_if(kFormats, is_named) - kFormats.begin();
}

void keep_commonest_format(HubSplit& chosen) {
  const auto is_metadata = [](const std::string& path) { return file_name(path).starts_with("metadata."); };
  std::vector<double> counts(kFormats.size() + 1);
  for (const std::string& path : chosen.paths) counts[format_of(path)] += is_metadata(path) ? 1e-9 : 1;
  const size_t best = std::max_element(counts.begin(), counts.end() - 1) - counts.begin();
  if (counts[best] == 0) return;
  std::erase_if(chosen.paths, [&](const std::string& path) {
    const size_t format = format_of(path);
    if (format == best || (best == kFormats.size() - 1 && is_metadata(path))) return false;
    if (format < kFormats.size()) chosen.left_out.push_back(path);
    return true;
  });
}

// Replaces each split's patterns by their files.
std::vector<HubSplit> resolved(std::vector<HubSplit> splits, const std::string& folder, const Paths& paths) {
  for (HubSplit& each : splits) {
    std::set<std::string> seen;
    for (const std::string& pattern : std::exchange(each.paths, {})) {
      for (std::string& path : matching(folder + pattern.substr(pattern.starts_with("./") ? 2 : 0), paths)) {
        if ((!describes_data(path) || file_name(pattern) == file_name(path)) && seen.insert(path).second) {
          each.paths.push_back(std::move(path));
        }
      }
    }
    keep_commonest_format(each);
  }
  std::erase_if(splits, [](const HubSplit& each) { return each.paths.empty(); });
  return splits;
}

// data/SPLIT-00000-of-00001.parquet, as push_to_hub writes them.
std::vector<HubSplit> sharded_splits(const std::string& folder, const Paths& paths) {
  const std::string shard = "-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]*.*";
  std::set<std::string> names;
  for (const std::string& path : matching(folder + "data/*" + shard, paths)) {
    names.insert(file_name(path).substr(0, file_name(path).rfind("-of-") - std::string_view("-00000").size()));
  }
  std::vector<HubSplit> splits;
  splits.reserve(names.size());
  for (const std::string& name : names) splits.push_back({name, {"data/" + name + shard}});
  return splits;
}

// In a form, '@' stands for a split's word, and '~' for a character that parts words.
std::vector<HubSplit> named_splits(const Paths& forms) {
  std::vector<HubSplit> splits;
  for (const Paths& words : kSplitWords) {
    splits.push_back({words.front()});
    for (const std::string& word : words) {
      for (const std::string& form : forms) {
        splits.back().paths.push_back(join(split(join(split(form, '@'), word), '~'), "[-._ 0-9]"));
      }
    }
  }
  return splits;
}

Paths strings_in(const Json& value) { return value.is_string() ? Paths{value} : value.get<Paths>(); }

// YAML may have made a number of a name such as 2020.
std::string name_in(const Json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

std::vector<HubSplit> declared_splits(const Json& files) {
  std::vector<HubSplit> splits;
  if (files.is_object()) {
    for (const auto& [name, patterns] : files.items()) splits.push_back({name, strings_in(patterns)});
  } else if (files.is_array() && !files.empty() && files.front().is_object()) {
    for (const Json& entry : files) splits.push_back({name_in(entry.at("split")), strings_in(entry.at("path"))});
  } else if (!files.is_null()) {
    splits.push_back({"train", strings_in(files)});
  }
  return splits;
}

}  // namespace

Paths matching(const std::string& pattern, const Paths& paths) {
  if (std::ranges::binary_search(paths, pattern)) return {pattern};
  const Glob glob(pattern);
  Paths found;
  for (auto path = std::ranges::lower_bound(paths, glob.folder());
       path != paths.end() && path->starts_with(glob.folder()); ++path) {
    if (glob.matches(path->substr(glob.folder().size()))) found.push_back(*path);
  }
  return found;
}

std::vector<HubConfig> declared_configs(const Json& card) {
  std::vector<HubConfig> configs;
  for (const Json& entry : card.is_array() ? card : Json::array()) {
    // Older cards list mere names here, which say nothing of the files.
    if (!entry.is_object()) continue;
    HubConfig config{name_in(entry.at("config_name"))};
    config.is_default = card.size() == 1 || config.name == "default" || entry.value("default", false);
    config.folder = fs::path(entry.value("data_dir", "") + "/.").lexically_normal().relative_path();
    if (config.folder == ".") config.folder.clear();
    config.declared = declared_splits(entry.value("data_files", Json()));
    configs.push_back(std::move(config));
  }
  if (configs.empty()) configs.push_back({"default", true});
  return configs;
}

std::vector<HubConfig> converted_configs(const Paths& paths) {
  std::map<std::string, std::set<std::string>> splits_by_config;
  for (const std::string& path : matching("*/*/*.parquet", paths)) {
    const Paths parts = split(path, '/');
    splits_by_config[parts[0]].insert(parts[1]);
  }
  std::vector<HubConfig> configs;
  for (const auto& [name, splits] : splits_by_config) {
    configs.push_back({name, splits_by_config.size() == 1 || name == "default", name + "/"});
    for (const std::string& each : splits) configs.back().declared.push_back({each, {each + "/*.parquet"}});
  }
  return configs;
}

std::vector<HubSplit> splits_of(const HubConfig& config, const Paths& paths) {
  if (!config.declared.empty()) return resolved(config.declared, config.folder, paths);
  Paths data;
  std::ranges::copy_if(paths, std::back_inserter(data),
                       [](const auto& path) { return format_of(path) < kFormats.size(); });
  const std::vector<std::vector<HubSplit>> layouts = {
      sharded_splits(config.folder, data),
      named_splits({"**/@/**", "**/@~*/**", "**/*~@/**", "**/*~@~*/**"}),
      named_splits({"**/@~*", "**/*~@~*"}),
      {{"train", {"**"}}}};
  for (const std::vector<HubSplit>& layout : layouts) {
    if (std::vector<HubSplit> splits = resolved(layout, config.folder, data); !splits.empty()) return splits;
  }
  return {};
}

std::string split_meant_by(const std::string& word) {
  for (const Paths& words : kSplitWords) {
    if (std::ranges::count(words, word) > 0) return words.front();
  }
  return "";
}

}  // namespace ablate
