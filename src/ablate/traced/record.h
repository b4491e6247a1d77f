#pragma once

#include <set>

#include "ablate/traced/formula.h"
#include "ablate/traced/sealed.h"
#include "ablate/traced/traced_graph.h"

// A graph file's JSON has "source", with the title and the lines, and "graph", which with the arrays makes the digest:
//   inputs, output, parameters   as in TracedGraph. A parameter also names the step that gives its start.
//   steps                        of those starts; see start.cpp.
//   programs                     each {nodes, output}. A node has an op, its arguments by PyTorch's names, and the type
//                                and the shape, in formulas, of each result. An argument may be a {node, result} or a
//                                {formula}.
//   training, evaluation         lists of {when, program}. The first whose conditions on the sizes hold is taken.
namespace ablate {

struct GraphRecord {
  GraphRecord(std::string its_bytes, const std::string& source);
  GraphRecord(const GraphRecord&) = delete;
  GraphRecord& operator=(const GraphRecord&) = delete;
  ~GraphRecord() = default;

  const Json& graph() const { return file.header().at("graph"); }
  const Json& lines() const { return file.header().at("source"); }
  // Throws InputError for sizes that no program serves.
  size_t program_for(const FreeSizes& sizes, bool training) const;
  size_t index_of(const std::string& parameter) const;

  std::string bytes;
  Sealed file;
  std::string digest;
  std::string title;
  Location where;
  std::vector<TracedInput> inputs;
  Shape output;
  std::vector<TracedParameter> parameters;
  std::set<std::string> inputs_read;
  bool draws_by_row = false;
  bool draws_by_step = false;
  bool has_16_bits = false;
};

}  // namespace ablate
