#include "ablate/tasks/task.h"

// The task of that name is in the file of that name.
#define ABLATE_TASK(name)                  \
  void add_##name##_task(Registry<Task>&); \
  add_##name##_task(tasks)

namespace ablate {

Registry<Task> built_in_tasks() {
  Registry<Task> tasks;
  ABLATE_TASK(classify);
  ABLATE_TASK(multilabel);
  ABLATE_TASK(regress);
  ABLATE_TASK(tag);
  ABLATE_TASK(causal_lm);
  ABLATE_TASK(masked_lm);
  ABLATE_TASK(embed);
  return tasks;
}

Registry<Task>& Task::registry() {
  static Registry<Task> tasks = built_in_tasks();
  return tasks;
}

TaskFormat format_of(const Chosen<Task>& task) {
  TaskFormat format = task->format();
  format.name = task.name();
  return format;
}

TaskFormat format_named(std::string_view name) { return format_of(Chosen<Task>(name)); }

TaskFormats task_formats() {
  TaskFormats formats;
  for (const std::string& name : Task::registry().names()) formats.push_back(format_named(name));
  return formats;
}

Chosen<Task> task_of(const TaskFormat& format) { return Chosen<Task>(format.name); }

}  // namespace ablate
