#include "ablate/nn/mixers/delta_rule.h"

#include <algorithm>
#include <tuple>

#include "ablate/graph/ops.h"

namespace ablate {
namespace {

// A token's work within its chunk grows with the square of the chunk, which must not dwarf its work on the state.
int64_t chunk_size_for(int64_t length, int64_t key_size) {
  const int64_t chunks = divide_up(length, key_size < 128 ? 32 : 64);
  return std::min(length, round_up(divide_up(length, chunks), 8));
}

// From [rows, length, heads, size] to [chunks, rows, heads, chunk size, size]. Zeros fill the last chunk.
Tensor into_chunks(const Tensor& x, int64_t chunk_size) {
  const int64_t missing = round_up(x.dim(1), chunk_size) - x.dim(1);
  const Tensor whole = missing > 0 ? pad(x, 1, 0, missing) : x;
  return transpose(reshape(whole, {x.dim(0), -1, chunk_size, x.dim(2), x.dim(3)}), {1, 0, 3, 2, 4});
}

Tensor out_of_chunks(const Tensor& x, int64_t length) {
  return slice(reshape(transpose(x, {1, 0, 3, 2, 4}), {x.dim(1), -1, x.dim(2), x.dim(4)}), 1, 0, length);
}

// Of chunks that are one column or one row.
Tensor swap_last_axes(const Tensor& x) { return reshape(x, {x.dim(0), x.dim(1), x.dim(2), x.dim(4), x.dim(3)}); }

Tensor last_of_chunks(const Tensor& x) { return slice(x, 3, x.dim(3) - 1, x.dim(3)); }

Tensor place_in_chunk(int64_t chunk_size, int64_t axis) { return iota(DType::kI32, {chunk_size, chunk_size}, axis); }

// (I + lower)⁻¹, for matrices that are 0 on and above the diagonal. Each round joins the inverses of two neighbouring
// diagonal blocks. The shorter I - L + L² - ... sums huge terms of both signs where keys repeat, and loses every digit.
Tensor invert_unit_triangle(const Tensor& lower) {
  const int64_t size = lower.dim(-1);
  const Tensor differing_bits = place_in_chunk(size, 0) ^ place_in_chunk(size, 1);
  const auto between_blocks = [&](int64_t block) {
    const auto width = static_cast<double>(block);
    return select(at_least(differing_bits, width) & less(differing_bits, 2 * width), lower, 0);
  };
  Tensor inverse = convert(equal(differing_bits, 0), lower.dtype()) - between_blocks(1);
  for (int64_t block = 2; block < size; block *= 2)
    inverse = inverse - matmul(inverse, matmul(between_blocks(block), inverse));
  return with_gradient(inverse, {lower}, [](const Tensors&, const Tensor& y, const Tensor& g) {
    return Tensors{-matmul(y, matmul(g, y, Transposed::kRight), Transposed::kLeft)};
  });
}

// The share of the state that is left between two places in a chunk, which is 0 across the start of a sequence.
struct ChunkDecays {
  ChunkDecays(const Tensor& log_decay, const Tensor& segment_ids) {
    const int64_t size = log_decay.dim(3);
    const Tensor sees =
        equal(segment_ids, swap_last_axes(segment_ids)) & at_least(place_in_chunk(size, 0), place_in_chunk(size, 1));
    // A running sum over the chunk would let another sequence's decays into the rounding.
    const Tensor so_far = unsqueeze(sum(select(sees, swap_last_axes(log_decay), 0), {4}), 4);
    between = select(sees, exp(select(sees, so_far - swap_last_axes(so_far), 0)), 0);
    const Tensor segment_before = slice(pad(last_of_chunks(segment_ids), 0, 1, 0), 0, 0, segment_ids.dim(0));
    from_start = select(equal(segment_ids, segment_before), exp(so_far), 0);
  }

  Tensor to_end() const { return swap_last_axes(last_of_chunks(between)); }
  Tensor across() const { return last_of_chunks(from_start); }

  Tensor between;     // [..., to, from]
  Tensor from_start;  // [..., to, 1]
};

// Gives the next state; and what each token wrote, and the state that the chunk took.
Scanned pass_chunk(const Tensors& carry, const Tensors& chunk) {
  const Tensor& state = carry[0];
  const auto& [if_empty, erased, keys, kept] = std::tie(chunk[0], chunk[1], chunk[2], chunk[3]);
  const Tensor written = if_empty - matmul(erased, state);
  return {{state * kept + matmul(keys, written, Transposed::kLeft)}, {written, state}};
}

}  // namespace

DeltaRuleResult gated_delta_rule(const DeltaRuleInputs& inputs) {
  const int64_t length = inputs.keys.dim(1);
  const int64_t size = chunk_size_for(length, inputs.keys.dim(3));
  const Tensor queries = into_chunks(inputs.queries, size);
  const Tensor keys = into_chunks(inputs.keys, size);
  const Tensor beta = into_chunks(inputs.beta, size);
  const ChunkDecays decay(into_chunks(inputs.log_decay, size), into_chunks(inputs.segment_ids, size));

  // What a token writes depends on what the chunk's earlier ones wrote: a triangular system.
  const Tensor overlaps = matmul(keys, keys, Transposed::kRight) * decay.between * beta;
  const Tensor solver =
      invert_unit_triangle(select(greater(place_in_chunk(size, 0), place_in_chunk(size, 1)), overlaps, 0));
  const Scanned passed = scan({inputs.state},
                              {matmul(solver, into_chunks(inputs.values, size) * beta),
                               matmul(solver, keys * (beta * decay.from_start)), keys * decay.to_end(), decay.across()},
                              pass_chunk);

  const Tensor from_chunk = matmul(matmul(queries, keys, Transposed::kRight) * decay.between, passed.outputs[0]);
  const Tensor from_state = matmul(queries * decay.from_start, passed.outputs[1]);
  return {out_of_chunks(from_chunk + from_state, length), passed.carry[0]};
}

}  // namespace ablate
