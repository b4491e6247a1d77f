#pragma once

#include "ablate/base/kinds.h"
#include "ablate/data/dataset.h"
#include "ablate/tasks/scoring.h"

// Simple models that give a study's table its scale: the entries of `references:`. They are fitted on the host, once,
// to the text as the baseline reads it.
namespace ablate {

struct ReferenceContext {
  // Throw InputError.
  [[noreturn]] void refuse(const std::string& key, const std::string& why) const;
  void require_labelled_texts() const;

  std::string name;        // of the entry
  KeyLocations locations;  // of its keys
  fs::path folder;         // what its paths are relative to
  const Architecture& model;
  const Dataset& data;
  std::string metric;  // which chooses the penalty
};

struct ReferenceResult {
  std::string description;
  Scores scores;  // on the reported split; a metric that it cannot give is left out
};

// A kind of entry, with its keys.
class Reference {
 public:
  virtual ~Reference() = default;
  static Registry<Reference>& registry();

  virtual void describe(Fields& fields) = 0;
  // Reads its own files, and gives a digest of what it took from them. Throws InputError, also for a task that it
  // does not suit.
  virtual std::string load(const ReferenceContext& context) = 0;
  virtual ReferenceResult fit(const ReferenceContext& context) const = 0;
};

// `kind` and the keys of every kind.
struct ReferenceConfig {
  void describe(Fields& fields);

  Chosen<Reference> kind{"commonest"};
};

// What they are fitted to: the training split or, of a large one, four million tokens.
Split reference_sample(const Dataset& data);
// For a description: empty, or a clause after a comma.
std::string describe_sample(const Dataset& data);

}  // namespace ablate
