#include "ablate/base/hash.h"
#include "ablate/study/study.h"

namespace ablate {

SourceTensors Variant::starting_tensors(const StoredModel& stored) const {
  if (!config.from.weights) return {};
  const TaskSpec& theirs = stored.architecture.task_spec;
  SourceTensors tensors = stored.tensors;
  // A single value cannot be mixed up with another, whatever the data calls its column.
  const bool one_value =
      model.task().labels == LabelType::kNumbers && theirs.labels.size() == 1 && model.outputs() == 1;
  if (theirs.task != model.task() || (theirs.labels != model.task_spec.labels && !one_value)) {
    std::erase_if(tensors, [](const auto& entry) {
      return entry.first.starts_with("head.output.") || entry.first.starts_with("head.layers.");
    });
  }
  return tensors;
}

std::string Variant::run_hash(int64_t seed, double lr) const {
  RunConfig filled = config;
  filled.model = model.config;
  if (!skips_padding) filled.model.padding_id = kNoPadding;
  filled.train.lr = lr;
  return Sha256()
      .field("run 1")
      .field(filled.canonical() + blocks_digest)
      .field(data->digest)
      .field(source_digest)
      .field(std::to_string(seed))
      .hex();
}

std::string Variant::identity(const TuneConfig& tune) const {
  Sha256 hash;
  hash.field(run_hash(tune.lr.empty() ? 0 : tune.seeds, tune.lr.empty() ? config.train.lr : 0));
  for (const double lr : tune.lr) hash.field(strf("{}", lr));
  return hash.hex();
}

}  // namespace ablate
