#include "ablate/traced/traced_graph.h"

#include <algorithm>

#include "ablate/base/hash.h"
#include "ablate/traced/ops/table.h"
#include "ablate/traced/record.h"

namespace ablate {
namespace {

TracedStart start_named(const std::string& name) {
  if (name == "matrix") return TracedStart::kMatrix;
  if (name == "filter") return TracedStart::kFilter;
  if (name == "bias") return TracedStart::kBias;
  if (name != "own") fail("there is no start '{}'", name);
  return TracedStart::kOwn;
}

// From FILE:LINE.
Location location_of(const std::string& place) {
  const size_t colon = place.rfind(':');
  const auto line = colon == std::string::npos ? std::nullopt : parse_integer(place.substr(colon + 1));
  return line ? Location{place.substr(0, colon), *line} : Location{place};
}

void read_interface(GraphRecord& record) {
  const Json& graph = record.graph();
  record.title = record.lines().at("title");
  record.where = location_of(record.lines().at("place"));
  for (const Json& entry : graph.at("inputs")) {
    TracedInput& input = record.inputs.emplace_back();
    input.name = entry.at("name");
    input.dtype = held_type(entry.at("dtype"));
    input.shape = stored_shape(entry.at("shape"), kFreeLength);
  }
  record.output = stored_shape(graph.at("output"), kFreeLength);
  for (const Json& entry : graph.at("parameters")) {
    TracedParameter& parameter = record.parameters.emplace_back();
    parameter.name = entry.at("name");
    parameter.shape = stored_shape(entry.at("shape"), 1);
    parameter.start = start_named(entry.at("start"));
    parameter.frozen = entry.at("frozen");
    parameter.is_buffer = entry.at("buffer");
    if (record.index_of(parameter.name) + 1 != record.parameters.size()) fail("'{}' comes twice", parameter.name);
  }
}

bool lists(const Json& list, const Json& entry) { return std::find(list.begin(), list.end(), entry) != list.end(); }

void note_node(GraphRecord& record, const Json& node, bool has_free_length, const std::string& source) {
  const std::string op = node.at("op");
  const Json& arguments = node.at("args");
  if (op == "input") record.inputs_read.insert(arguments.at("name").get<std::string>());
  if (!is_leaf_op(op) && !traced_ops().contains(op))
    throw NewerFormat(strf("{}: this ablate has no op '{}'; upgrade ablate", source, op));
  for (const Json& result : node.at("results"))
    record.has_16_bits |= result.at("dtype") == "bf16" || result.at("dtype") == "f16";
  if (!arguments.contains("draw")) return;
  const Json& shape = arguments.at("draw").at("shape");
  record.draws_by_step |= !lists(shape, "batch");
  record.draws_by_row |= has_free_length && lists(shape, "batch") && !lists(shape, "length");
}

void read_programs(GraphRecord& record, const std::string& source) {
  const auto has_length = [](const TracedInput& input) { return std::ranges::count(input.shape, kFreeLength) > 0; };
  const Json& programs = record.graph().at("programs");
  for (const char* mode : {"training", "evaluation"}) {
    if (record.graph().at(mode).empty()) fail("it has no program for {}", mode);
    for (const Json& served : record.graph().at(mode)) {
      const bool is_free =
          std::ranges::any_of(record.inputs, has_length) && !lists(served.at("when"), Json::array({"==", "length", 1}));
      const int64_t index = whole_number(served.at("program"), 0, std::ssize(programs) - 1);
      for (const Json& node : programs.at(index).at("nodes")) note_node(record, node, is_free, source);
    }
  }
}

}  // namespace

GraphRecord::GraphRecord(std::string its_bytes, const std::string& source)
    : bytes(std::move(its_bytes)), file(bytes, "graph", source) {
  blaming([&] { return source + ": this graph file is not as ablate writes them"; },
          [&] {
            read_interface(*this);
            read_programs(*this, source);
            digest = Sha256().field(compact_json(graph())).field(file.numbers()).hex();
          });
}

size_t GraphRecord::program_for(const FreeSizes& sizes, bool training) const {
  const char* mode = training ? "training" : "evaluation";
  const auto first_unmet = [&](const Json& served) {
    size_t index = 0;
    while (index < served.at("when").size() && sizes.value_of(served.at("when").at(index)) == 1) ++index;
    return index;
  };
  for (const Json& served : graph().at(mode)) {
    if (first_unmet(served) == served.at("when").size()) return served.at("program");
  }
  const Json& unmet = lines().at(mode).at(0).at(first_unmet(graph().at(mode).at(0)));
  const std::string note = unmet.at("note");
  reject("{}: {} has no graph for a batch of {} and a length of {}, as this needs {}{}; make it work at every size",
         unmet.at("place").get<std::string>(), title, sizes.batch, sizes.length, unmet.at("text").get<std::string>(),
         note.empty() ? "" : strf(" ({})", note));
}

size_t GraphRecord::index_of(const std::string& parameter) const {
  const auto found = std::ranges::find(parameters, parameter, &TracedParameter::name);
  if (found == parameters.end()) fail("{} has no parameter '{}'", title, parameter);
  return found - parameters.begin();
}

TracedGraph::TracedGraph(std::string bytes, const std::string& source)
    : record_(std::make_shared<GraphRecord>(std::move(bytes), source)) {}

const std::string& TracedGraph::bytes() const { return record_->bytes; }
const std::string& TracedGraph::digest() const { return record_->digest; }
const std::string& TracedGraph::title() const { return record_->title; }
const Location& TracedGraph::where() const { return record_->where; }
const std::vector<TracedInput>& TracedGraph::inputs() const { return record_->inputs; }
const Shape& TracedGraph::output_shape() const { return record_->output; }
const std::vector<TracedParameter>& TracedGraph::parameters() const { return record_->parameters; }
bool TracedGraph::draws_by_row() const { return record_->draws_by_row; }
bool TracedGraph::draws_by_step() const { return record_->draws_by_step; }
bool TracedGraph::reads(const std::string& input) const { return record_->inputs_read.contains(input); }

bool TracedGraph::takes(const std::string& input) const {
  return std::ranges::find(inputs(), input, &TracedInput::name) != inputs().end();
}

void TracedGraph::check_sizes(int64_t batch, int64_t length) const {
  blaming([&] { return title() + ": its graph is damaged"; },
          [&] {
            for (const bool training : {true, false}) record_->program_for({batch, length}, training);
          });
}

}  // namespace ablate
