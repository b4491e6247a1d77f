#pragma once

#include <initializer_list>
#include <set>
#include <string>
#include <vector>

#include "ablate/data/source.h"
#include "ablate/data/table.h"

namespace ablate {

// What the first rows show of a column.
struct SampledColumn {
  static constexpr size_t kMostClasses = 200;

  void add(const Cell& cell);

  // In any letter case and spacing. A path goes by its last key.
  bool is_named(std::initializer_list<const char*> names) const;
  // Whether that is the last word of a name such as airline_sentiment or PhraseId.
  bool ends_in(std::initializer_list<const char*> words) const;

  bool has_classes() const { return values.size() > 1 && values.size() <= kMostClasses && values.size() < cells; }
  bool has_amounts() const { return is_numeric && has_fractions; }
  bool has_lists() const { return 2 * lists > cells; }
  bool has_dates() const { return 2 * dates > cells; }
  // Texts of several words, or long ones, that are not a few which repeat.
  bool has_prose() const;

  std::string name;
  size_t cells = 0;  // that are not missing
  size_t length = 0;
  size_t phrases = 0;
  size_t lists = 0;
  size_t dates = 0;
  std::set<std::string> values;  // up to one more than kMostClasses
  bool has_bytes = false;
  bool is_nested = false;
  bool is_numeric = true;
  bool has_fractions = false;
  bool is_binary = true;
};

struct ColumnSample {
  const SampledColumn& find(const std::string& name, const char* flag) const {
    return columns.at(head.column(name, flag, {head.source}));
  }

  Table head;  // without rows
  size_t rows = 0;
  std::vector<SampledColumn> columns;  // with one for each field of nested values
};

// Throws InputError.
ColumnSample sample_columns(const DataSource& source, TableOptions options);

}  // namespace ablate
