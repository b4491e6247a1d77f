#include "ablate/infer/generation/cached_decoder.h"

#include <algorithm>

#include "ablate/kernels/thin_product.h"
#include "ablate/models/transformer.h"

namespace ablate {

Computation cached_pass(const Architecture& model, const CacheShape& shape, int64_t added, ForwardOptions forward) {
  forward.cache_length = shape.length;
  // It would join the weights of three projections again for each token.
  forward.few_kernels = false;
  Transformer transformer(model, {shape.rows, added, shape.rows, shape.rows}, forward);
  Computation pass{added == 1 ? "generate_step" : "generate_prompt", forward.forms.devices};
  pass.output("logits", transformer.logits());
  for (const auto& [name, state] : transformer.cache().value().states) pass.update(state.before, state.after);
  return forward.forms.products ? with_thin_products(std::move(pass)) : pass;
}

CachedDecoder::CachedDecoder(const Architecture& model, const CacheShape& shape, const ForwardOptions& forward,
                             Backend& backend)
    : model_(model),
      shape_(shape),
      read_chunk_(backend.compile(cached_pass(model, shape, shape.chunk, forward))),
      step_(shape.chunk == 1 ? read_chunk_ : backend.compile(cached_pass(model, shape, 1, forward))) {}

std::span<const float> CachedDecoder::Sequences::logits_of(int64_t row) const {
  const int64_t vocabulary = logits.shape().at(1);
  return logits.values<float>().subspan(row * vocabulary, vocabulary);
}

CachedDecoder::Sequences CachedDecoder::start(const Mesh& mesh, const Arrays& weights,
                                              std::span<const TokenIds> prompts) const {
  Sequences sequences{.mesh = mesh, .weights = &weights, .positions = std::vector<int32_t>(shape_.rows)};
  for (const Port& port : read_chunk_.inputs()) {
    if (port.name.starts_with(kCachePrefix))
      sequences.cache[port.name] = Array(mesh, HostArray(port.dtype, port.shape), port.split_axis);
  }
  const int64_t places = round_up(std::ssize(std::ranges::max(prompts, {}, &TokenIds::size)), shape_.chunk);
  Array logits;
  for (int64_t first = 0; first < places; first += shape_.chunk) {
    TokenIds ids(shape_.rows * shape_.chunk, kNoToken);
    for (int64_t row = 0; row < std::ssize(prompts); ++row) {
      const int64_t padding = places - std::ssize(prompts[row]);
      for (int64_t place = std::max(first, padding); place < first + shape_.chunk; ++place)
        ids.at(row * shape_.chunk + place - first) = prompts[row][place - padding];
    }
    logits = run(read_chunk_, sequences, std::move(ids));
  }
  sequences.logits = logits.to_host();
  return sequences;
}

void CachedDecoder::extend(Sequences& sequences, const TokenIds& next) const {
  sequences.logits = run(step_, sequences, next).to_host();
}

Array CachedDecoder::run(const Program& program, Sequences& sequences, TokenIds ids) const {
  const int64_t added = std::ssize(ids) / shape_.rows;
  // The device would write over the last places instead.
  if (sequences.filled + added > shape_.length) fail("the cache has only {} places", shape_.length);
  std::vector<int32_t> positions(ids.size());
  std::vector<int32_t> segment_ids(ids.size(), -1);
  std::vector<int32_t> last_tokens(shape_.rows);
  for (int32_t token = 0; token < std::ssize(ids); ++token) {
    const auto row = static_cast<int32_t>(token / added);
    last_tokens[row] = token;
    if (ids[token] == kNoToken) {
      ids[token] = 0;
      continue;
    }
    int32_t& counted = sequences.positions[row];
    positions[token] = takes_no_position(model_.config, ids[token], counted) ? -1 : counted++;
    segment_ids[token] = row;
  }
  const auto by_row = [&](const std::vector<int32_t>& values) {
    return Array(sequences.mesh, HostArray::vector(values), 0);
  };
  Arrays batch = {
      {"batch/ids", by_row(ids)},
      {"batch/positions", by_row(positions)},
      {"batch/segment_ids", by_row(segment_ids)},
      {"batch/output_indices", by_row(last_tokens)},
      {kCacheFilled, Array(sequences.mesh, HostArray::of(TokenIds(1, static_cast<int32_t>(sequences.filled)), {}))}};
  if (model_.has_token_types()) batch["batch/types"] = by_row(std::vector<int32_t>(ids.size()));
  sequences.cache = program.run(sequences.mesh, {sequences.weights, &batch, &sequences.cache});
  sequences.filled += added;
  return sequences.cache.extract("logits").mapped();
}

}  // namespace ablate
