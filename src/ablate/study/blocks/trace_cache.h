#pragma once

#include <set>

#include "ablate/io/store.h"
#include "ablate/study/blocks/traced_files.h"
#include "ablate/traced/trace.h"

// The one way from a study to its Python files. A graph is traced only if neither the study's folder nor this machine's
// cache has it for the files as they are now, and it is kept only once it has been checked against the module.
namespace ablate {

struct Trace {
  TracedGraph graph;
  std::map<std::string, int64_t> named;  // those of the offered sizes on which it depends
};

class TraceCache {
 public:
  // `base` is the study file's folder, and `out` the study's own.
  TraceCache(fs::path base, std::string out);

  // `request.file` is as the study has it. Throws InputError, which names the study's key and its line.
  Trace trace(const TraceRequest& request, const std::string& key, const Location& where);

  // What it has used, so that whoever has the study's folder needs no Python.
  const TracedFiles& files() const { return used_; }

 private:
  std::optional<Trace> find(const Store& store, const std::string& subject, const TraceRequest& request);
  Trace trace_anew(const std::string& subject, const TraceRequest& request);
  void keep(const TracedFiles& files);

  fs::path base_;
  std::string out_;
  std::vector<std::shared_ptr<Store>> stores_;  // the last is this machine's cache
  std::set<std::string> traced_;                // their titles
  TracedFiles used_;
  Tracer tracer_;
};

}  // namespace ablate
