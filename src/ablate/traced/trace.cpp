#include "ablate/traced/trace.h"

#include <array>
#include <csignal>
#include <nlohmann/json.hpp>
#include <utility>

#include "ablate/base/hash.h"
#include "ablate/base/json.h"
#include "ablate/base/process.h"
#include "ablate/traced/ops/table.h"
#include "ablate/traced/tracer_process.h"

namespace ablate {
namespace {

constexpr const char* kTracerStart =
#include "embedded/start.py.inc"
    ;

// The files of ablate_tracer, each after those that it imports.
constexpr std::array<std::array<const char*, 2>, 14> kTracerFiles = {{
    {
        "places",
#include "embedded/places.py.inc"
    },
    {
        "files",
#include "embedded/files.py.inc"
    },
    {
        "formulas",
#include "embedded/formulas.py.inc"
    },
    {
        "loading",
#include "embedded/loading.py.inc"
    },
    {
        "draws",
#include "embedded/draws.py.inc"
    },
    {
        "starts",
#include "embedded/starts.py.inc"
    },
    {
        "parameters",
#include "embedded/parameters.py.inc"
    },
    {
        "subject",
#include "embedded/subject.py.inc"
    },
    {
        "decompositions",
#include "embedded/decompositions.py.inc"
    },
    {
        "exporting",
#include "embedded/exporting.py.inc"
    },
    {
        "lowering",
#include "embedded/lowering.py.inc"
    },
    {
        "cases",
#include "embedded/cases.py.inc"
    },
    {
        "samples",
#include "embedded/samples.py.inc"
    },
    {
        "main",
#include "embedded/main.py.inc"
    },
}};

// All that the tracer is given, but for the requests.
Json tracer_job() {
  Json job;
  job["files"] = kTracerFiles;
  for (const auto& [name, op] : traced_ops()) {
    job["ops"].push_back(name);
    if (op.by_parts || op.on_complex) job["complex_ops"].push_back(name);
  }
  return job;
}

Json request_as_json(const TraceRequest& request) {
  constexpr std::array kHolds = {"numbers", "mask", "positions", "labels"};
  Json inputs = Json::array();
  for (const TraceInput& input : request.inputs) {
    Json& entry = inputs.emplace_back();
    entry["name"] = input.name;
    entry["shape"] = input.shape;
    entry["holds"] = kHolds.at(static_cast<size_t>(input.holds));
    entry["if_named"] = input.if_named;
    entry["classes"] = input.classes;
  }
  Json json;
  json["file"] = fs::absolute(request.file).lexically_normal().string();
  json["name"] = request.name;
  json["offered"] = request.offered;
  json["args"] = parse_json(request.args, "args");
  json["inputs"] = inputs;
  json["outputs"] = request.outputs;
  return json;
}

constexpr const char* kPythonAdvice = "activate an environment that has PyTorch, or set ABLATE_PYTHON to its python";

// Empty if the process ended first.
std::optional<TraceResult> read_answer(TracerProcess& process) {
  const std::optional<std::string> line = process.read_line();
  if (!line) return std::nullopt;
  const Json answer = parse_json(*line, "the answer of " + tracing_python());
  std::optional<std::string> graph = process.read(answer.at("sizes").at(0));
  std::optional<std::string> samples = process.read(answer.at("sizes").at(1));
  if (!graph || !samples) return std::nullopt;
  TraceResult result;
  if (!graph->empty()) result.graph.emplace(std::move(*graph), "the tracer's answer");
  result.samples = std::move(*samples);
  result.refusal = answer.value("refusal", "");
  result.named = answer.at("named").get<std::vector<std::string>>();
  result.torch_version = answer.at("torch");
  for (const Json& source : answer.at("sources")) result.sources.emplace_back(source.get<std::string>());
  return result;
}

std::shared_ptr<TracerProcess> start_tracer() {
  const std::string python = tracing_python();
  const std::optional<fs::path> program = python.find('/') == std::string::npos ? find_program(python) : python;
  if (!program || !fs::is_regular_file(*program))
    reject("tracing a block needs {}, which was not found; {}", python, kPythonAdvice);
  // A module's own choice of a GPU, or of torch.compile, would only get in the way. A set's order must not change.
  auto process = std::make_shared<TracerProcess>(
      std::vector<std::string>{*program, "-c", kTracerStart},
      std::vector<std::string>{"CUDA_VISIBLE_DEVICES=", "TORCH_COMPILE_DISABLE=1", "PYTHONHASHSEED=0"});
  Json job = tracer_job();
  job["debug"] = environment("ABLATE_LOG") == "debug";
  process->write_line(compact_json(job));
  const std::string greeting = process->read_line().value_or("it ended with no answer");
  if (greeting != "ready") {
    reject("tracing a block needs PyTorch, which {} cannot import ({}); `pip install torch`, or {}", program->string(),
           greeting, kPythonAdvice);
  }
  return process;
}

}  // namespace

std::string tracing_python() { return environment("ABLATE_PYTHON").value_or("python3"); }

std::string tracer_digest() {
  static const std::string digest = Sha256().field(kTracerStart).field(compact_json(tracer_job())).hex();
  return digest;
}

TraceResult Tracer::trace(const TraceRequest& request) {
  const std::string line = compact_json(request_as_json(request));
  if (!process_) process_ = start_tracer();
  process_->write_line(line);
  if (std::optional<TraceResult> result = read_answer(*process_)) return std::move(*result);
  const int status = std::exchange(process_, nullptr)->end();
  if (status == 128 + SIGINT || status == 128 + SIGTERM) fail("tracing was interrupted");
  TraceResult result;
  result.refusal = strf("{}: {} ended with status {} while it traced {}; see whether the file runs by itself",
                        request.file.filename().string(), tracing_python(), status, request.name);
  return result;
}

}  // namespace ablate
