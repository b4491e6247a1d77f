#pragma once

#include <string>
#include <vector>

#include "ablate/report/tables/report_table.h"

namespace ablate {

// A tabular with booktabs' rules.
struct Tabular {
  std::string source;
  size_t lines = 0;
};

struct TexLayout {
  size_t choice = 0;  // among the tables that were offered
  int font_size = 0;
  std::vector<Tabular> tabulars;  // each fits a page; to be set one under the other
};

// Sets one of `choices`, which show the same rows, within one column of a two-column page. It takes the way that needs
// the fewest lines, and among equals the earlier choice and the larger type. Names may wrap, spreads may go under their
// values, and columns may go on in a further tabular.
TexLayout lay_out_for_column(const std::vector<ReportTable>& choices);

inline constexpr size_t kMostTabularLines = 34;

}  // namespace ablate
