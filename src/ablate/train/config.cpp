#include "ablate/train/config.h"

namespace ablate {

void TrainConfig::describe(Fields& fields) {
  fields.add("train.epochs", epochs, "passes over the training split; may be a fraction", {1e-9, 1e6});
  fields.add("train.steps", steps, "optimizer steps, in place of epochs; 0 uses epochs", {0, 1e12});
  // A run is keyed by the steps that follow from its budget.
  const size_t first_budget = fields.all().size();
  fields.add("train.tokens", budget.tokens,
             "in place of epochs, the tokens that a run reads, without padding; 0 is no such budget", {0, 1e18, true});
  fields.add("train.flops", budget.flops,
             "likewise, the FLOPs of a run's matrix products: forward, backward and in the optimizer", {0, 1e30, true});
  fields.add("train.tokens_per_parameter", budget.tokens_per_parameter,
             "likewise, this many tokens for each of the variant's parameters, embeddings included", {0, 1e9});
  fields.exclude_from_hash(first_budget);
  fields.add("train.batch_size", batch_size, "examples in a step, whatever the devices; 32 by default with `from`",
             {1, 1e6});
  fields.add("train.shuffle", shuffle, "a new order each epoch; false takes the file's order");
  fields.add("train.lr", lr, "peak learning rate; 5e-5 by default with `from`");
  optimizer.describe(fields, "train.optimizer", "each follows PyTorch's definition, and lion Optax's");
  fields.add("train.weight_decay", weight_decay, "on matrices and embeddings, never on biases and norms");
  fields.add("train.clip", clip, "largest norm of the whole gradient; 0 does not clip");
  fields.add("train.warmup", warmup, "steps in which the rate rises from 0; below 1, that share of all steps",
             {0, 1e12});
  schedule.describe(fields, "train.schedule", "how the rate falls after the warm-up");
  scales.describe(fields);
  average.describe(fields);
  fields.add("train.evaluate_every", evaluate_every,
             "steps between evaluations on validation; 0 is each epoch. The last step always has one");
  fields.add("train.select", select,
             "the validation metric that chooses the weights to keep; by default the task's own");
  fields.add("train.patience", patience, "stop after this many evaluations without a better one; 0 never stops early");
  task.describe(fields, "task", "what the model learns");
  losses.describe(fields);
  augment.describe(fields);
  fields.choice(
      "train.precision", precision, {"auto", "f32", "bf16"},
      "of the products; weights stay f32. auto is bf16 on a TPU or recent GPU, and is fixed at the study's first run");
  // Hashed, like the next, since cuDNN draws its own dropout.
  fields.add("train.fused_attention", fused_attention,
             "use the CPU's attention kernel, and on NVIDIA cards in bf16 cuDNN's, unless the model is small; cuDNN's "
             "dropout ignores the seed, and starts again on a resume");
  fields.add("train.deterministic", deterministic,
             "the same bits each time on a GPU too, at a slower step and without cuDNN's attention");

  const size_t first_unhashed = fields.all().size();
  fields.add("train.micro_batch_size", micro_batch_size,
             "accumulate a step's gradient over passes of this many examples, to save memory; 0 is one pass");
  fields.choice("train.parallel", parallel, {"auto", "runs", "data", "sharded"},
                "on several devices: a run on each, one run's batch over all, or its weights and optimizer state too");
  fields.add("train.together", together,
             "most runs of a variant that share one program on a device; 0 is 8 for a small model on a GPU, else 1",
             {0, 64});
  fields.add("train.packing", packing, "put several examples in a row, so that padding costs next to nothing");
  fields.add("train.recompute", recompute,
             "keep only each layer's input for the backward pass: less memory, about a third more work");
  fields.add("train.log_every", log_every, "steps for each row of metrics.csv; 0 gives at most about 2,000 rows");
  fields.add("train.top_logits", top_logits,
             "for classify and multilabel, predictions.csv keeps only this many of each example's highest logits; 0 "
             "keeps all");
  fields.add("train.checkpoint.every", checkpoint.every, "steps between checkpoints; 0 goes by seconds");
  fields.add("train.checkpoint.seconds", checkpoint.seconds, "seconds between checkpoints");
  fields.add("train.checkpoint.keep", checkpoint.keep,
             "how many checkpoints stay; 0 keeps the newest only until the run ends");
  fields.exclude_from_hash(first_unhashed);
}

int64_t optimizer_state_size(const TrainConfig& config, const Architecture& model) {
  return optimizer_state_size(
      update_program(*config.optimizer, trained_parameters(model), {.averages = config.average.is_kept()}));
}

}  // namespace ablate
