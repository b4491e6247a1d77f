#include "ablate/study/blocks/loss_importer.h"

#include <nlohmann/json.hpp>

#include "ablate/study/leaks/loss_coupling.h"

namespace ablate {
namespace {

// They shape the loss that train.loss replaces.
void refuse_keys_of_built_in_loss(Variant& variant) {
  TrainConfig usual;
  const Fields defaults = fields_of(usual);
  const Fields fields = fields_of(variant.config.train);
  for (const char* key : {"train.label_smoothing", "train.z_loss", "train.class_weights"}) {
    if (fields.find(key)->idle || fields.find(key)->value() == defaults.find(key)->value()) continue;
    reject_at(later_of(variant.locations, key, "train.loss"),
              "{} has no effect on the function that train.loss names; write it into that function, and unset it here",
              key);
  }
}

void import_loss(const Variant& variant, const std::string& key, OwnLoss& loss, TraceCache& traces) {
  if (loss.function.empty()) return;
  const Location where = variant.locations.of(key);
  if (!loss.function.is_python())
    reject_at(where, "{}: '{}' must be a PyTorch function, written as in ideas.py:my_loss", key, loss.function.name);
  TraceRequest request;
  request.file = loss.function.file();
  request.name = loss.function.class_name();
  request.args = loss.function.args;
  request.inputs = loss_inputs(variant.model);
  request.outputs = {{}, {kFreeBatch}, {kFreeBatch, 1}, request.inputs.front().shape};
  loss.graph = traces.trace(request, key, where).graph;
  check_rows_are_apart(*loss.graph, request.inputs, key, where);
}

}  // namespace

void import_losses(Variant& variant, TraceCache& traces) {
  OwnLosses& losses = variant.config.train.losses;
  if (!losses.loss.function.empty()) refuse_keys_of_built_in_loss(variant);
  import_loss(variant, "train.loss", losses.loss, traces);
  import_loss(variant, "train.extra_loss", losses.extra, traces);
}

}  // namespace ablate
