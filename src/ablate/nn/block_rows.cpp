#include "ablate/nn/block_rows.h"

#include "ablate/graph/attention.h"
#include "ablate/graph/functions.h"
#include "ablate/nn/scope.h"

namespace ablate {
namespace {

using RowBlock = std::function<Tensor(const RowInputs&)>;

// The rows of `x` where `keeps` is true, and zeros in the others.
Tensor zeros_unless(const Tensor& keeps, const Tensor& x) { return select(broadcast(keeps, x.shape(), {0}), x, 0); }

// At a row of zeros, a norm without an epsilon gives NaN, which the weights' gradients would take up. So padding is
// given small numbers that differ by feature.
Tensor with_filled_padding(const Tensor& is_token, const Tensor& x) {
  constexpr double kSize = 1e-3;
  const Tensor filler = iota(DType::kF32, x.shape(), 1) * (kSize / static_cast<double>(x.dim(1))) + kSize;
  return select(broadcast(is_token, x.shape(), {0}), x, filler);
}

// Zeros where the index is negative.
Tensor rows_or_zeros(const Tensor& x, const Tensor& indices) {
  return zeros_unless(at_least(indices, 0), take(x, maximum(indices, 0)));
}

// No row is read twice, so the gradient is the inverse move, which is much faster than a scatter.
Tensor moved_rows(const Tensor& x, const Tensor& indices, const Tensor& inverse) {
  return with_gradient(rows_or_zeros(x, indices), {x, indices, inverse},
                       [](const Tensors& in, const Tensor& /*y*/, const Tensor& g) {
                         return Tensors{rows_or_zeros(g, in[2]), Tensor(), Tensor()};
                       });
}

// Between a batch's rows, and rows of the same length that each start with one sequence.
class SequenceRows {
 public:
  explicit SequenceRows(const Tokens& tokens) : length_(tokens.shape.row_length) {
    const Tensor is_token = at_least(tokens.segment_ids, 0);
    Tensor starts = tokens.starts;
    Tensor lengths = tokens.lengths;
    if (!starts) {
      // A cache's row has one sequence, after its padding.
      const Tensor marks = convert(reshape(is_token, {-1, length_}), DType::kF32);
      starts = argmax(marks) + iota(DType::kI32, {marks.dim(0)}, 0) * static_cast<double>(length_);
      lengths = convert(sum(marks, {1}), DType::kI32);
    }
    const Tensor places = iota(DType::kI32, {starts.dim(0), length_}, 1);
    const Tensor is_own = less(places, unsqueeze(lengths, 1));
    sources_ = reshape(select(is_own, unsqueeze(starts, 1) + places, -1), {-1});
    segment_ids = reshape(select(is_own, iota(DType::kI32, places.shape(), 0), -1), {-1});

    const Tensor sequence = maximum(tokens.segment_ids, 0);
    const Tensor place = iota(DType::kI32, sequence.shape(), 0) - take(starts, sequence);
    targets_ = select(is_token, sequence * static_cast<double>(length_) + place, -1);
    const Tensor column = reshape(iota(DType::kI32, {tokens.shape.rows, length_}, 1), {-1});
    first_columns_ = column - place;
  }

  // Each of these has a row for each token.
  Tensor spread(const Tensor& x) const { return moved_rows(x, sources_, targets_); }
  Tensor collect(const Tensor& x) const { return moved_rows(x, targets_, sources_); }

  // Moves the last axis of [tokens, heads, length], so that each token's own sequence starts it; or with -1, back.
  Tensor shift_keys(const Tensor& x, double direction) const {
    return gather(x, 2, iota(DType::kI32, x.shape(), 2) + reshape(first_columns_, {-1, 1, 1}) * direction);
  }

  Tensor segment_ids;  // of the sequences' rows

 private:
  int64_t length_;
  Tensor sources_;        // for each place in the sequences' rows, its token, or -1
  Tensor targets_;        // the inverse
  Tensor first_columns_;  // for each token, where its sequence begins in the batch's row
};

// Between [rows, heads, queries, keys] and [tokens, heads, keys].
Tensor scores_by_token(const Tensor& x) {
  return reshape(transpose(x, {0, 2, 1, 3}), {x.dim(0) * x.dim(2), x.dim(1), x.dim(3)});
}

Tensor scores_by_row(const Tensor& x) {
  return transpose(reshape(x, {-1, x.dim(2), x.dim(1), x.dim(2)}), {0, 2, 1, 3});
}

// All but `x`, from values for each token.
RowInputs row_inputs(const Scope& at, const Tensor& segment_ids, const Tensor& positions, const Tensor& dropout_keys) {
  const int64_t length = at.tokens().shape.row_length;
  const int64_t rows = segment_ids.dim(0) / length;
  AttentionOptions options;
  options.causal = at.is_causal();
  if (at.path().find(".attention") != std::string::npos) options.window = at.config().mixing->window();
  const Shape shape = {rows, length, length};
  const Tensor is_token = at_least(segment_ids, 0);
  // As with PyTorch's usual masks, padding sees the row's tokens. Its softmax must have a key even in an empty row.
  const Tensor for_padding = reshape(is_token, {rows, 1, length}) | equal(iota(DType::kI32, shape, 2), 0);
  const Tensor for_tokens = reshape(attention_mask(segment_ids, rows, options), shape);
  RowInputs inputs;
  inputs.mask = select(broadcast_to(reshape(is_token, {rows, length, 1}), shape), for_tokens, for_padding);
  inputs.positions = reshape(positions, {rows, length});
  inputs.dropout_keys = reshape(dropout_keys, {rows, length});
  if (options.window == 0) inputs.segment_ids = segment_ids;
  return inputs;
}

// Zeroes each score whose query or key is padding.
Tensor scores_without_padding(const Tensor& x, const Tensor& segment_ids) {
  const Tensor is_token = reshape(at_least(segment_ids, 0), {x.dim(0), -1});
  return select(broadcast(is_token, x.shape(), {0, 2}) & broadcast(is_token, x.shape(), {0, 3}), x, 0);
}

Tensor run_on_tokens(RowInputs inputs, const Tensor& x, const RowBlock& block) {
  inputs.x = reshape(x, {inputs.mask.dim(0), inputs.mask.dim(1), x.dim(1)});
  return reshape(block(inputs), {x.dim(0), -1});
}

Tensor with_a_row_for_each_token(const Scope& at, const Tensor& x, const RowBlock& block) {
  RowInputs inputs;
  inputs.mask = constant(1, DType::kBool, {x.dim(0), 1, 1});
  inputs.positions = constant(0, DType::kI32, {x.dim(0), 1});
  const auto of_rows = [&](const Tensor& by_token) { return at.rows() ? take(by_token, at.rows()) : by_token; };
  inputs.dropout_keys = unsqueeze(of_rows(at.tokens().dropout_keys), 1);
  return run_on_tokens(inputs, with_filled_padding(at_least(of_rows(at.tokens().segment_ids), 0), x), block);
}

Tensor in_the_batchs_rows(const Scope& at, const Tensor& x, bool zeroes_padding, const RowBlock& block) {
  const Tensor& segment_ids = at.tokens().segment_ids;
  RowInputs inputs = row_inputs(at, segment_ids, at.tokens().positions, at.tokens().dropout_keys);
  if (x.rank() == 4) {
    inputs.x = zeroes_padding ? scores_without_padding(x, segment_ids) : x;
    return scores_without_padding(block(inputs), segment_ids);
  }
  // What a block makes of padding may be NaN, which even a weight of 0 would carry to the row's tokens.
  const Tensor is_token = at_least(segment_ids, 0);
  const Tensor given = zeroes_padding && !at.is_causal() ? zeros_unless(is_token, x) : with_filled_padding(is_token, x);
  return zeros_unless(is_token, run_on_tokens(inputs, given, block));
}

Tensor in_rows_of_their_own(const Scope& at, const Tensor& x, const RowBlock& block) {
  const SequenceRows own(at.tokens());
  RowInputs inputs =
      row_inputs(at, own.segment_ids, own.spread(at.tokens().positions), own.spread(at.tokens().dropout_keys));
  if (x.rank() != 4) {
    // In a decoder no token reads what follows it, so that need not be zeros.
    const Tensor spread = own.spread(x);
    const Tensor given = at.is_causal() ? with_filled_padding(at_least(own.segment_ids, 0), spread) : spread;
    return own.collect(run_on_tokens(inputs, given, block));
  }
  inputs.x = scores_without_padding(scores_by_row(own.spread(own.shift_keys(scores_by_token(x), 1))), own.segment_ids);
  const Tensor y = scores_without_padding(block(inputs), own.segment_ids);
  return scores_by_row(own.shift_keys(own.collect(scores_by_token(y)), -1));
}

}  // namespace

Tensor in_rows(const Scope& at, BlockRows rows, const Tensor& x, const RowBlock& block) {
  const Tensor given = to_f32(x);
  switch (rows) {
    case BlockRows::kEachToken: return with_a_row_for_each_token(at, given, block);
    case BlockRows::kPacked: return in_the_batchs_rows(at, given, false, block);
    case BlockRows::kOwn: break;
  }
  return at.options().one_sequence_a_row ? in_the_batchs_rows(at, given, true, block)
                                         : in_rows_of_their_own(at, given, block);
}

}  // namespace ablate
