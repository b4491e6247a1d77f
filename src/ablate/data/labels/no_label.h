#pragma once

#include "ablate/data/examples.h"

// Marks that files have in place of a label, such as -1 in GLUE, - in SNLI, and PyTorch's -100.
namespace ablate {

// Whether data.no_label is auto.
bool guesses_marks(const DataConfig& config);
// Whether some data sets write this for no label. The empty text is one.
bool is_usual_mark(std::string_view label);
// Whether data.no_label names it.
bool is_given_mark(std::string_view label, const DataConfig& config);
// For the end of a refusal: how to drop this label, if it is a usual mark; otherwise empty.
std::string mark_advice(std::string_view label);

struct KnownLabels {
  std::vector<std::string> settled;  // by data.labels, the training file or a trained model
  std::vector<std::string> head;     // of a pretrained model, whose head may yet be replaced
};

// Drops the rows that have no label, and sets `examples.marks` for the tags and items that have none. Warns of those,
// and of marks that it keeps since they may be real. Throws InputError when no label is left.
void drop_unlabelled(Examples& examples, const TaskFormat& task, const DataConfig& config, const KnownLabels& known,
                     std::vector<std::string>& warnings);

}  // namespace ablate
