// traced_probe REQUESTS.json FOLDER: traces and checks each request in one Python, and prints a line of JSON for each.
// The graph of a request goes to FOLDER/NUMBER.graph.

#include <iostream>
#include <nlohmann/json.hpp>

#include "ablate/base/json.h"
#include "ablate/traced/build.h"
#include "ablate/traced/check.h"
#include "ablate/traced/trace.h"

namespace ablate {
namespace {

TraceRequest request_from(const Json& json) {
  const std::map<std::string, TraceInput::Holds> holds = {{"numbers", TraceInput::Holds::kNumbers},
                                                          {"mask", TraceInput::Holds::kMask},
                                                          {"positions", TraceInput::Holds::kPositions},
                                                          {"labels", TraceInput::Holds::kLabels}};
  TraceRequest request;
  request.file = json.at("file").get<std::string>();
  request.name = json.at("name");
  json.at("offered").get_to(request.offered);
  request.args = compact_json(json.at("args"));
  json.at("outputs").get_to(request.outputs);
  for (const Json& entry : json.at("inputs")) {
    TraceInput& input = request.inputs.emplace_back();
    input.name = entry.at("name");
    entry.at("shape").get_to(input.shape);
    input.holds = holds.at(entry.at("holds"));
    input.if_named = entry.at("if_named");
    input.classes = entry.at("classes");
  }
  return request;
}

Json describe_parameters(const TracedGraph& graph, const Json& seeds) {
  constexpr std::array kStarts = {"own", "matrix", "filter", "bias"};
  Json all = Json::object();
  for (const TracedParameter& parameter : graph.parameters()) {
    Json& entry = all[parameter.name];
    entry["shape"] = parameter.shape;
    entry["start"] = kStarts.at(static_cast<size_t>(parameter.start));
    entry["frozen"] = parameter.frozen;
    for (const int64_t seed : seeds) {
      const HostArray start = graph.start(parameter.name, "layers.0.ffn", seed);
      entry["values"].push_back(std::vector<float>(start.values<float>().begin(), start.values<float>().end()));
    }
  }
  return all;
}

Json limits_at(const TracedGraph& graph, const Json& sizes) {
  Json limits = Json::array();
  for (const Json& size : sizes) {
    try {
      graph.check_sizes(size.at(0), size.at(1));
      limits.push_back("");
    } catch (const InputError& error) {
      limits.push_back(error.what());
    }
  }
  return limits;
}

Json answer_to(const Json& request, Tracer& tracer, Backend& backend, const fs::path& stored) {
  const TraceResult result = tracer.trace(request_from(request));
  Json answer = {{"refusal", result.refusal}, {"named", result.named}, {"sources", result.sources}};
  if (!result.graph) return answer;
  const TracedGraph& graph = *result.graph;
  write_file(stored, graph.bytes());
  answer["digest"] = graph.digest();
  answer["draws_by_row"] = graph.draws_by_row();
  answer["draws_by_step"] = graph.draws_by_step();
  answer["reads"] = Json::array();
  for (const TracedInput& input : graph.inputs()) {
    if (graph.reads(input.name)) answer["reads"].push_back(input.name);
  }
  try {
    answer["parameters"] = describe_parameters(graph, request.at("seeds"));
    answer["limits"] = limits_at(graph, request.at("sizes"));
    if (request.at("check")) answer["difference"] = check_traced(graph, result.samples, backend);
  } catch (const Error& error) {
    answer["refusal"] = error.what();
  }
  return answer;
}

}  // namespace
}  // namespace ablate

int main(int argc, char** argv) {
  using namespace ablate;
  if (argc != 3) return 2;
  try {
    Tracer tracer;
    Backend backend({});
    for (int number = 0; const Json& request : parse_json(read_file(argv[1]), argv[1]))
      std::cout << compact_json(answer_to(request, tracer, backend, fs::path(argv[2]) / strf("{}.graph", number++)))
                << '\n';
  } catch (const InputError& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
