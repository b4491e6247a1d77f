#include "ablate/study/compare/listed_runs.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "ablate/base/csv.h"
#include "ablate/data/readers/readers.h"
#include "ablate/study/compare/number_column.h"

namespace ablate {
namespace {

RunState state_named(const std::string& word) {
  using enum RunState;
  static const std::map<std::string, RunState> kStates = {{"pending", kPending},   {"running", kRunning},
                                                          {"diverged", kDiverged}, {"crashed", kCrashed},
                                                          {"failed", kCrashed},    {"killed", kCrashed}};
  const auto found = kStates.find(lowercase(word));
  return found == kStates.end() ? kFinished : found->second;
}

class RunLister {
 public:
  RunLister(const Table& table, const std::vector<int64_t>& compared) : table_(table), compared_(compared) {
    runs_.all.resize(table.rows.size());
    for (int64_t row = 0; row < table.size(); ++row) runs_.all[row].where = table.where(row);
  }

  ListedRuns list() {
    if (!table_.has_column("variant")) {
      reject("{} has no column 'variant'; its header must name variant, seed and the metrics, and has {}",
             table_.source, join(table_.columns));
    }
    read_names("variant", &ListedRun::variant);
    read_names("setting", &ListedRun::setting);
    read_seeds();
    read_remarks();
    read_amounts("flops", &ListedRun::flops, true);
    read_amounts("parameters", &ListedRun::parameters, false);
    read_metrics();
    drop_repeats();
    return std::move(runs_);
  }

 private:
  // Nothing for a column that is absent or all blank.
  std::optional<int64_t> claim(const std::string& name) {
    std::optional<int64_t> found;
    for (int64_t column = 0; column < std::ssize(table_.columns); ++column) {
      if (fold_column_name(table_.columns[column]) != fold_column_name(name)) continue;
      if (found) reject("{}: columns {} and {} are both '{}'; rename one", table_.source, *found + 1, column + 1, name);
      claimed_.insert(*(found = column));
    }
    const auto is_filled = [&](const std::vector<Cell>& row) { return !trim(row[*found].text).empty(); };
    return found && (name == "variant" || std::ranges::any_of(table_.rows, is_filled)) ? found : std::nullopt;
  }

  std::string text(int64_t row, int64_t column) const {
    return compose_name(unguarded_cell(table_.rows[row][column].text));
  }

  void read_names(const std::string& title, std::string ListedRun::* member) {
    const std::optional<int64_t> column = claim(title);
    std::map<std::string, const ListedRun*> spellings;
    for (int64_t row = 0; column && row < table_.size(); ++row) {
      ListedRun& run = runs_.all[row];
      run.*member = text(row, *column);
      if ((run.*member).empty()) reject_at(run.where, "this row has no {}; name it, or remove the row", title);
      const ListedRun& first = *spellings.try_emplace(fold_name(run.*member), &run).first->second;
      if (first.*member == run.*member) continue;
      reject_at(run.where, "the {} '{}' is '{}' on line {}; write it the same way, or give the two different names",
                title, run.*member, first.*member, first.where.line);
    }
  }

  std::vector<int64_t> whole_numbers(const std::string& title) {
    const std::optional<int64_t> column = claim(title);
    if (!column) return {};
    const std::vector<std::optional<double>> numbers = read_number_column(table_, *column);
    std::vector<int64_t> whole;
    for (int64_t row = 0; row < table_.size(); ++row) {
      const double number = numbers[row].value_or(NAN);
      const bool is_whole = number == std::floor(number) && std::abs(number) < 0x1p53;
      const std::optional<int64_t> exact = is_whole ? std::llround(number) : parse_integer(text(row, *column));
      if (!exact) {
        reject_at(table_.where(row),
                  "the {} is '{}', where other rows have one; give a whole number, or remove the row", title,
                  text(row, *column));
      }
      whole.push_back(*exact);
    }
    return whole;
  }

  // As in a study, the run with seed s tests on fold s % folds.
  std::vector<int64_t> seeds_by_fold(std::vector<int64_t> seeds, const std::vector<int64_t>& folds) {
    const std::set<int64_t> names(folds.begin(), folds.end());
    if (names.size() < 2) return seeds;
    runs_.folds = std::ssize(names);
    seeds.resize(folds.size());
    if (std::ranges::equal(seeds, folds, {}, [&](int64_t seed) { return seed % runs_.folds; })) return seeds;
    const std::set<int64_t> repeats(seeds.begin(), seeds.end());
    for (size_t row = 0; row < seeds.size(); ++row) {
      seeds[row] = std::distance(repeats.begin(), repeats.find(seeds[row])) * runs_.folds +
                   std::distance(names.begin(), names.find(folds[row]));
    }
    return seeds;
  }

  void read_seeds() {
    std::vector<int64_t> seeds = whole_numbers("seed");
    seeds = seeds_by_fold(std::move(seeds), whole_numbers("fold"));
    if (seeds.empty()) runs_.notes.emplace_back("The file has no seeds, so its runs are only numbered, in its order.");
    for (int64_t row = 0; row < table_.size(); ++row) runs_.all[row].run.seed = seeds.empty() ? row + 1 : seeds[row];
  }

  void read_remarks() {
    const auto column_texts = [&](const std::string& title) {
      std::vector<std::string> texts(table_.rows.size());
      const std::optional<int64_t> column = claim(title);
      for (int64_t row = 0; column && row < table_.size(); ++row) texts[row] = text(row, *column);
      return texts;
    };
    const std::vector<std::string> states = column_texts("state");
    const std::vector<std::string> notes = column_texts("note");
    const std::vector<std::string> twins = column_texts("same_as");
    const std::vector<std::string> obstacles = column_texts("incomparable");
    for (int64_t row = 0; row < table_.size(); ++row) {
      ListedRun& listed = runs_.all[row];
      listed.run.state = state_named(states[row]);
      if (listed.run.failed()) listed.run.note = notes[row];
      listed.same_as = twins[row];
      listed.incomparable = obstacles[row];
    }
  }

  // Empty for a column that need not hold numbers, and does not.
  std::vector<std::optional<double>> numbers(int64_t column, bool is_needed) const {
    try {
      return read_number_column(table_, column);
    } catch (const InputError&) {
      if (is_needed) throw;
      return {};
    }
  }

  void read_amounts(const std::string& title, std::optional<double> ListedRun::* member, bool is_needed) {
    const std::optional<int64_t> column = claim(title);
    if (!column) return;
    const std::vector<std::optional<double>> amounts = numbers(*column, is_needed);
    for (size_t row = 0; row < amounts.size(); ++row) {
      if (amounts[row].value_or(0) < 0) reject_at(runs_.all[row].where, "{} cannot be negative; fix the row", title);
      if (amounts[row].value_or(0) > 0) runs_.all[row].*member = amounts[row];
    }
  }

  void read_metrics() {
    for (int64_t column = 0; column < std::ssize(table_.columns); ++column) {
      const std::string& name = table_.columns[column];
      const bool is_compared = std::ranges::count(compared_, column) > 0;
      // A column without a name has its number for one.
      const bool is_named = !parse_integer(name) && std::ranges::count(table_.columns, name) == 1;
      if (!is_compared && (claimed_.contains(column) || !is_named)) continue;
      const std::vector<std::optional<double>> values = numbers(column, is_compared);
      if (std::ranges::none_of(values, &std::optional<double>::has_value)) {
        if (is_compared) reject("{}: the column '{}' has no number", table_.source, name);
        continue;
      }
      for (size_t row = 0; row < values.size(); ++row) runs_.all[row].run.metrics[name] = values[row];
    }
  }

  bool agree(const ListedRun& one, const ListedRun& other) const {
    return one.run.state == other.run.state && one.flops == other.flops &&
           std::ranges::all_of(compared_, [&](int64_t column) {
             return one.run.metrics.at(table_.columns[column]) == other.run.metrics.at(table_.columns[column]);
           });
  }

  void drop_repeats() {
    std::map<std::tuple<std::string, std::string, int64_t>, size_t> places;
    std::vector<ListedRun> kept;
    for (ListedRun& listed : runs_.all) {
      const auto [place, is_new] = places.try_emplace({listed.variant, listed.setting, listed.run.seed}, kept.size());
      if (is_new) {
        kept.push_back(std::move(listed));
      } else if (const ListedRun& first = kept[place->second]; !agree(first, listed)) {
        reject_at(listed.where,
                  "{} has this seed on line {} too, with another result; keep one row for each run, or tell the two "
                  "apart in a column named 'setting' or 'fold'",
                  listed.variant, first.where.line);
      }
    }
    if (const int64_t repeats = table_.size() - std::ssize(kept); repeats > 0)
      runs_.notes.push_back(strf("Left out, for repeating an earlier one: {}.", count_of(repeats, "row")));
    runs_.all = std::move(kept);
  }

  const Table& table_;
  const std::vector<int64_t>& compared_;
  std::set<int64_t> claimed_;
  ListedRuns runs_;
};

}  // namespace

ListedRuns list_runs(const Table& table, const std::vector<int64_t>& compared) {
  if (table.rows.empty()) reject("{} has no runs; give a row for each, below the header", table.source);
  return RunLister(table, compared).list();
}

}  // namespace ablate
