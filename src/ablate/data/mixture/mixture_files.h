#pragma once

#include "ablate/data/examples.h"
#include "ablate/data/source.h"
#include "ablate/data/split.h"

namespace ablate {

// The files of a mixture. Nothing that is read or held out depends on the weights, so variants that change only those
// have the same tokenizer and are scored on the same examples.
class MixtureFiles {
 public:
  // `sources` has one for each entry of config.mixture. `where` is data.train's line. Throws InputError.
  MixtureFiles(const DataConfig& config, std::vector<DataSource> sources, const TaskFormat& task, Location where);

  // All the files as one table.
  DataSource joined() const;
  // Whether each source is a long text, and not rows.
  bool are_texts() const { return are_texts_; }

  void read_texts(std::vector<std::string>& warnings);
  // Takes that share of each text from its end.
  LongText hold_out(double fraction);
  // What is left to train on.
  const std::vector<LongText>& texts() const { return texts_; }

  // The training split of the texts, from a split of each.
  Split join(const std::vector<Split>& splits) const;
  // Gives the training split of rows its sources. `files` are those of the joined table.
  void mark_sources(Split& train, const RowFiles& files) const;

 private:
  // From the place where each source ends.
  std::vector<MixtureSource> sources_ending_at(const std::vector<int64_t>& ends) const;

  const DataConfig& config_;
  std::vector<DataSource> sources_;
  Location where_;
  std::map<std::string, size_t> source_of_file_;
  bool are_texts_ = false;
  std::vector<LongText> texts_;
  std::vector<int64_t> whole_sizes_;
};

}  // namespace ablate
