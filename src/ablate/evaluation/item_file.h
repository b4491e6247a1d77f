#pragma once

#include "ablate/evaluation/file_keys.h"

namespace ablate {

// A context, and the answers that may follow it.
struct PromptedItem {
  int64_t row = 0;
  Location where;
  std::string context;
  std::vector<std::string> answers;
  size_t right = 0;
};

// A file with one such item in each row. Every function throws InputError.
class ItemFile {
 public:
  // The entry's key `own` gives its `name`. `columns` are those that will be asked for.
  ItemFile(const std::string& name, const std::string& own, const FileKeys& keys, std::vector<std::string> columns,
           const EvaluationContext& context);

  const Table& table() const { return table_; }
  const EvaluationContext& context() const { return context_; }
  // The one that the entry's key `own` names.
  int64_t column(const std::string& name, const std::string& own) const;

  // These two apply the run's data.clean.
  std::string text(int64_t row, int64_t column) const;
  std::vector<std::string> list(int64_t row, int64_t column) const;

  // With nothing in it yet.
  PromptedItem item(int64_t row) const { return {row, table_.where(row)}; }

 private:
  std::string cleaned(const std::string& text) const;

  const EvaluationContext& context_;
  Table table_;
};

}  // namespace ablate
