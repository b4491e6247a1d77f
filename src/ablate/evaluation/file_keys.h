#pragma once

#include "ablate/data/source.h"
#include "ablate/evaluation/evaluation.h"

namespace ablate {

// The keys of every entry that reads a file.
struct FileKeys {
  void describe(Fields& fields);

  // `usual`, with the keys that the entry sets.
  TableOptions form_over(TableOptions usual, const EvaluationContext& context) const;

  std::string data;
  int64_t max_length = 0;
  TableOptions form;
};

// Of the keys that several kinds declare, so that the reference says them once.
constexpr const char* kTextKeyDoc = "the column of texts, questions or passages; by default the run's, or text";
constexpr const char* kLabelKeyDoc =
    "the column of labels; by default the run's, or label. With choices, the right one's index from 0, letter or text";

// The files that the entry's key `own` names. Throws InputError.
DataSource open_entry_file(const std::string& name, const std::string& own, const EvaluationContext& context);
// For the methods paragraph: without its folder, and without what may let someone in.
std::string short_file_name(const std::string& name);

}  // namespace ablate
