#pragma once

#include "ablate/model/stored_model.h"

namespace ablate {

struct Exported {
  std::string model_class;  // of Transformers; empty when the model is in our own format
  std::string obstacle;     // why it is

  std::string summary() const;
};

// Writes a folder that Transformers loads if it can express the model exactly, and else one in our own format.
// `weights` are those of parameters_of(model). A model without a `family` may come out as any that fits.
// Throws InputError when `prefix` holds anything but an earlier export.
Exported export_model(Store& store, const std::string& prefix, const Architecture& model, const HostArrays& weights,
                      const Tokenizer& tokenizer, const std::string& family);

// That refusal alone, for a caller that has work to do first.
void check_export_target(const Store& store, const std::string& prefix);

// `name` is what open_model takes.
Exported export_stored_model(const std::string& name, const std::string& folder);

}  // namespace ablate
