#include "ablate/evaluation/item_file.h"

#include "ablate/base/log.h"
#include "ablate/data/cleaning/cleaning.h"
#include "ablate/data/readers/lists.h"
#include "ablate/data/readers/readers.h"

namespace ablate {

ItemFile::ItemFile(const std::string& name, const std::string& own, const FileKeys& keys,
                   std::vector<std::string> columns, const EvaluationContext& context)
    : context_(context) {
  // The form of a study's training text says nothing of this file. On the command line, --set describes it.
  TableOptions options = keys.form_over(context.trained ? TableOptions() : context.data.table, context);
  options.expected = std::move(columns);
  options.for_tagging = false;
  table_ = read_table(open_entry_file(name, own, context).name, options);
  if (table_.size() == 0) reject("{}: there are no rows", table_.source);
  for (const std::string& note : table_.notes) log_warning("{}", note);
}

int64_t ItemFile::column(const std::string& name, const std::string& own) const {
  return table_.column(name, context_.key(own), context_.at(own));
}

std::string ItemFile::cleaned(const std::string& text) const {
  std::string result = table_.crlf ? crlf_to_lf(text) : text;
  clean_text(result, context_.data.clean);
  return result;
}

std::string ItemFile::text(int64_t row, int64_t column) const {
  const Cell& cell = table_.rows[row][column];
  if (cell.kind == Cell::Kind::kText) return cleaned(cell.text);
  reject_at(table_.where(row), "the column '{}' {}; give it one text, or name another column", table_.columns[column],
            cell.kind == Cell::Kind::kMissing ? "has no value" : "holds a list, nested values or bytes");
}

std::vector<std::string> ItemFile::list(int64_t row, int64_t column) const {
  const Cell& cell = table_.rows[row][column];
  std::vector<std::string> items = cell.items;
  if (cell.kind != Cell::Kind::kList) {
    const std::optional<WrittenList> written = cell.kind == Cell::Kind::kText ? parse_list(cell.text) : std::nullopt;
    if (!written || written->abridged) {
      reject_at(table_.where(row),
                "the column '{0}' is not a whole list of texts; write it as [\"a\", \"b\"], give a path such as "
                "{0}.text, or name a column for each choice",
                table_.columns[column]);
    }
    items = written->items;
  }
  for (std::string& item : items) item = cleaned(item);
  return items;
}

}  // namespace ablate
