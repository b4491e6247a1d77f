#pragma once

#include "ablate/io/store.h"
#include "ablate/report/outcome.h"

// The entries of `references:`. Each is fitted once, to the baseline's data, and kept in references/.
namespace ablate {

class Reference;
struct Study;

struct StudyReference {
  std::string name;
  std::string digest;  // of all that shapes its scores
  std::shared_ptr<const Reference> model;
};

// The study must have its baseline and metric. Throws InputError.
std::vector<StudyReference> load_references(const Study& study);

// Of a study with variants: those that the folder lacks.
void fit_references(const Study& study, Store& store);

// Those that are fitted. With folds, each is the mean over them.
std::vector<ReferenceOutcome> read_references(const Study& study, const Store& store);

}  // namespace ablate
