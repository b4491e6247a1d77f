#include "ablate/cli/model_flags.h"
#include "ablate/model/pretrained/export.h"
#include "ablate/train/inference.h"

namespace ablate {
namespace {

struct EvaluateFlags {
  ModelFlags model;
  bool json = false;
};

struct ExportFlags {
  std::string run;
  std::string folder;
};

void add_predict(const Command& command) {
  ModelFlags& flags = command.action<ModelFlags>(
      [](const ModelFlags& given) { predict_file(given.request(), given.devices.backend_options(), print); });
  flags.add_to(command);
  flags.add_compute_to(command);
}

void add_evaluate(const Command& command) {
  EvaluateFlags& flags = command.action<EvaluateFlags>([](const EvaluateFlags& given) {
    const FileScores scores = evaluate_file(given.model.request(), given.model.devices.backend_options());
    print(given.json ? scores.json() : scores.table());
  });
  flags.model.add_to(command);
  flags.model.add_label_to(command);
  flags.model.add_compute_to(command);
  command.flag("--json", flags.json, "print one JSON object");
}

void add_export(const Command& command) {
  ExportFlags& flags = command.action<ExportFlags>([](const ExportFlags& given) {
    print(strf("{}: {}\n", given.folder, export_stored_model(given.run, given.folder).summary()));
  });
  command.argument("RUN", flags.run, "a run folder, such as DIR/runs/baseline/seed-0");
  command.argument("DIR", flags.folder, "a new or empty folder, or an earlier export");
}

}  // namespace

void add_model_commands(const Command& program) {
  add_predict(program.add("predict", "Print a model's logits and label for each row, as JSON Lines"));
  add_evaluate(program.add("evaluate", "Score a model on a file"));
  const Command tokenize = program.add("tokenize", "Print each row's token ids, as JSON Lines");
  tokenize.action<ModelFlags>([](const ModelFlags& given) { tokenize_file(given.request(), print); }).add_to(tokenize);
  add_export(program.add("export", "Write a run's model for Transformers"));
}

}  // namespace ablate
