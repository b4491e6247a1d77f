#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ablate/data/task_format.h"
#include "ablate/report/drawing/charts.h"
#include "ablate/report/provenance.h"

namespace ablate {

struct Figure {
  std::string name;  // of its files, before .svg, .pdf and .csv
  std::string title;
  std::string caption;
  Drawing drawing;
  bool folded = false;  // on the page, since it is another view of one that is shown
};

struct Listing {
  std::string title;
  std::string summary;
  std::string table_html;
};

struct Link {
  std::string title;
  std::string path;  // from the study's folder
};

// A part of report.html. Its text is plain.
struct Section {
  std::string title;
  std::vector<std::string> findings;  // for the top of the page
  std::vector<std::string> paragraphs;
  std::vector<Figure> figures;
  std::vector<Listing> listings;
  std::vector<Link> links;
};

// What the figures need beyond the comparison.
struct Evidence {
  // A file of a variant's run, or nothing if it is absent. Called from several threads.
  std::function<std::string(const std::string& variant, int64_t seed, const std::string& file)> read;
  std::vector<std::string> texts;  // of the baseline's reported examples, in order; may be empty
  std::optional<TaskFormat> task;  // absent if this program does not know the study's
};

}  // namespace ablate
