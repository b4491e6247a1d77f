#pragma once

#include <string>

namespace ablate {

// Records a training loop in Python, until it ends or `input` does. That has a JSON object on each line, whose "do" is:
//
//   start       first: "config", "steps", "wandb", "study", "variant", "run", and "in_study"
//   log         "step", and "values" by their names
//   histogram   "step", "name", and a list of "values"
//   reading     "values" of speed and memory, by their tags, which belong to the last step
//   line        "level" and "text", for run.log
//   finish      "scores"; or else crash, with a "cause"; or stop
//
// In a study, `location` is a command's {out}. Otherwise it becomes the folder of a study that has this one run.
void track_loop(const std::string& location, int input);

}  // namespace ablate
