#include "ablate/study/command/environment.h"

#include "ablate/study/command/user_command.h"
#include "ablate/study/loop/python_package.h"

namespace ablate {

ProcessOptions script_environment(const ScriptRun& run, const ScriptDevice& device) {
  const UserCommand& command = *run.variant.command;
  const auto only_if = [](bool holds, const std::string& value) { return holds ? std::optional(value) : std::nullopt; };
  ProcessOptions options;
  options.output = options.errors = ProcessOptions::Stream::kLines;
  options.directory = command.files->folder;
  options.ends_descendants = true;
  auto& variables = options.environment = device.variables;
  variables["PWD"] = options.directory;
  variables["ABLATE_OUT"] = run.out;
  variables["ABLATE_CONFIG"] = run.config;
  variables["ABLATE_SEED"] = std::to_string(run.seed);
  variables["ABLATE_VARIANT"] = run.variant.name;
  variables["ABLATE_STUDY"] = run.study.file.name;
  variables["ABLATE_PROGRAM"] = executable_path();
  variables["ABLATE_TUNING"] = only_if(run.is_tuning, "1");
  variables["ABLATE_WANDB"] = only_if(!run.study.file.track.wandb.empty(), run.study.file.track.wandb);
  variables["ABLATE_FOLD"] = only_if(command.folds > 0, std::to_string(command.fold));
  variables["ABLATE_FOLDS"] = only_if(command.folds > 0, std::to_string(command.folds));
  // So that `import ablate` works in any Python, and on a worker.
  const std::optional<std::string> imports = environment("PYTHONPATH");
  variables["PYTHONPATH"] = (imports ? *imports + ":" : "") + python_package_folder().string();
  // So that the log keeps up, and has the last words of a script that is killed.
  variables["PYTHONUNBUFFERED"] = "1";
  // The order of a set of words would otherwise differ between two runs of one seed.
  variables["PYTHONHASHSEED"] = environment("PYTHONHASHSEED").value_or(std::to_string(run.seed));
  return options;
}

}  // namespace ablate
