#include "ablate/study/blocks/trace_cache.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/base/hash.h"
#include "ablate/base/log.h"
#include "ablate/base/user_code.h"
#include "ablate/io/checksum.h"
#include "ablate/io/inputs.h"
#include "ablate/models/python_blocks.h"
#include "ablate/runtime/child_backend.h"
#include "ablate/traced/check.h"

// A graph is found in two steps. The record of its subject says which sizes the constructor names, and the record of
// the subject with their values names the graph's file, and the sources that it was traced from.
namespace ablate {
namespace {

constexpr int kTraceRecordFormat = 1;

using NamedSizes = std::map<std::string, int64_t>;

[[noreturn]] void reject_missing_python_file(const fs::path& path) {
  std::vector<std::string> others;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(path.has_parent_path() ? path.parent_path() : ".", absent)) {
    if (entry.path().extension() == ".py") others.push_back(entry.path().filename());
  }
  const std::string advice = others.empty() ? "" : suggest(path.filename().string(), others);
  reject("there is no file {}; {}", path.string(),
         advice.ends_with('?') ? advice : "paths are relative to the study file");
}

// All of a request but its offers. `written` is its file as the study has it.
std::string subject_of(const TraceRequest& request, const fs::path& written) {
  Sha256 hash;
  hash.field(tracer_digest()).field(written.string()).field(read_file(request.file));
  hash.field(request.name).field(request.args);
  for (const TraceInput& input : request.inputs) {
    hash.field(strf("{} {} {} {} {}", input.name, join_numbers(input.shape), static_cast<int>(input.holds),
                    input.if_named, input.classes));
  }
  for (const Shape& shape : request.outputs) hash.field(join_numbers(shape));
  for (const auto& [name, size] : request.offered) hash.field(name);
  return hash.hex();
}

NamedSizes sizes_named(const std::vector<std::string>& names, const TraceRequest& request) {
  NamedSizes sizes;
  for (const auto& [name, size] : request.offered) {
    if (std::ranges::count(names, name) > 0) sizes[name] = size;
  }
  return sizes;
}

std::string trace_record_key(const std::string& subject, const Json& sizes = nullptr) {
  return strf("index/{}.json", sha256(subject + compact_json(sizes)).substr(0, 32));
}

// The other machine of `run --on` compares them too.
bool sources_are_unchanged(const Json& sources, const fs::path& folder) {
  for (const auto& [name, sum] : sources.items()) {
    const fs::path path = input_path(folder, name);
    if (!fs::is_regular_file(path) || sum != sha256(read_file(path))) return false;
  }
  for (const auto& [name, sum] : sources.items()) note_input(input_path(folder, name));
  return true;
}

}  // namespace

void write_traced_files(Store& store, const std::string& prefix, const TracedFiles& files) {
  for (const auto& [name, bytes] : files) {
    const std::string key = key_under(prefix, name);
    if (store.read(key) != bytes) store.write(key, bytes);
  }
}

TraceCache::TraceCache(fs::path base, std::string out) : base_(std::move(base)), out_(std::move(out)) {}

Trace TraceCache::trace(const TraceRequest& request, const std::string& key, const Location& where) {
  require_user_code(where, key);
  if (stores_.empty()) {
    if (const std::optional<std::string> root = environment(kInputRootVariable))
      stores_.push_back(open_store(fs::path(*root) / kTracedInputs));
    stores_.push_back(open_store(out_)->open_folder(kTracedFolder));
    stores_.push_back(open_store(cache_directory() / kTracedFolder));
  }
  const std::string written = request.file;
  TraceRequest located = request;
  located.file = written.starts_with("~/") ? input_home() / written.substr(2) : input_path(base_, written);
  try {
    if (!fs::is_regular_file(located.file)) reject_missing_python_file(located.file);
    note_input(located.file);
    const std::string subject = subject_of(located, written);
    for (const std::shared_ptr<Store>& store : stores_) {
      if (std::optional<Trace> found = find(*store, subject, located)) return std::move(*found);
    }
    return trace_anew(subject, located);
  } catch (const InputError& error) {
    reject_at(where, "{}: {}", key, error.what());
  }
}

// What is missing or damaged is only traced again.
std::optional<Trace> TraceCache::find(const Store& store, const std::string& subject, const TraceRequest& request) {
  TracedFiles files;
  const auto read = [&](const std::string& key) { return files[key] = store.read(key).value_or(""); };
  const auto record_at = [&](const std::string& key) { return parse_sealed(read(key), key, kTraceRecordFormat); };
  std::optional<Trace> trace;
  try {
    const NamedSizes sizes = sizes_named(record_at(trace_record_key(subject)).at("named"), request);
    const Json record = record_at(trace_record_key(subject, sizes));
    const std::string name = fs::path(record.at("graph").get<std::string>()).filename();
    trace = Trace{TracedGraph(read(name), store.describe(name)), sizes};
    if (graph_file_name(trace->graph) != name) return std::nullopt;
    if (!sources_are_unchanged(record.at("sources"), request.file.parent_path())) return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
  keep(files);
  return trace;
}

Trace TraceCache::trace_anew(const std::string& subject, const TraceRequest& request) {
  const std::string title = strf("{}:{}", request.file.filename().string(), request.name);
  log_info("tracing {} {}", title,
           traced_.insert(title).second ? "with " + tracing_python() : "again, for other sizes or args");
  const TraceResult result = tracer_.trace(request);
  if (!result.graph) reject("{}", result.refusal);
  const TracedGraph& graph = *result.graph;
  with_child_backend("the check of " + title, [&](Backend& backend) {
    log_debug("{} differs from PyTorch by {:.1e}", title, check_traced(graph, result.samples, backend));
    return std::string();
  });

  const fs::path folder = request.file.parent_path();
  Json sources = Json::object();
  for (const fs::path& source : result.sources) {
    const fs::path name = fs::relative(source, folder.empty() ? "." : folder);
    sources[name.string()] = sha256(read_file(source));
    note_input(folder / name);
  }
  const NamedSizes sizes = sizes_named(result.named, request);
  TracedFiles files;
  files[graph_file_name(graph)] = graph.bytes();
  files[trace_record_key(subject)] = sealed_json({{"format", kTraceRecordFormat}, {"named", result.named}});
  files[trace_record_key(subject, sizes)] = sealed_json({{"format", kTraceRecordFormat},
                                                         {"block", title},
                                                         {"graph", graph_file_name(graph)},
                                                         {"torch", result.torch_version},
                                                         {"sources", sources}});
  keep(files);
  return {graph, sizes};
}

void TraceCache::keep(const TracedFiles& files) {
  write_traced_files(*stores_.back(), "", files);
  for (const auto& [key, bytes] : files) {
    note_traced_input(key, cache_directory() / kTracedFolder / key);
    used_[key] = bytes;
  }
}

}  // namespace ablate
