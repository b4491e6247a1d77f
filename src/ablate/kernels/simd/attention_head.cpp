// Flash attention with a query in each lane, so that the softmax never sums across a vector. Its products are too small
// to pay for a library's packing.

#include "ablate/kernels/simd/attention_head.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ablate/kernels/simd/rows.h"
#include "ablate/kernels/simd/scratch.h"

#define HWY_TARGET_INCLUDE "ablate/kernels/simd/attention_head.cpp"
#include <hwy/foreach_target.h>

#include "ablate/kernels/simd/small_product-inl.h"

// After highway.h, which that includes.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ablate::simd::HWY_NAMESPACE {
namespace {

// A block's scores stay in the first cache.
constexpr int64_t kQueries = 32;
constexpr int64_t kKeys = 96;
constexpr float kHidden = -1e30F;

constexpr hn::ScalableTag<uint32_t> kWord;
using Words = hn::Vec<decltype(kWord)>;

// The graph's hash_pair, so that both forms drop the same weights.
HWY_INLINE Words hash_pair(Words key, uint32_t counter) {
  Words x = key ^ hn::Set(kWord, counter * 0x9e3779b9U);
  x = (x ^ hn::ShiftRight<16>(x)) * hn::Set(kWord, 0x7feb352dU);
  x = (x ^ hn::ShiftRight<15>(x)) * hn::Set(kWord, 0x846ca68bU);
  return x ^ hn::ShiftRight<16>(x);
}

int64_t in_whole_vectors(int64_t count) { return (count + kLanes - 1) / kLanes * kLanes; }

// Walks over the blocks of a head's queries, and over the keys that each can see.
class Blocks {
 public:
  // The caller takes this many arrays from `scratch` with a row for each token, for each of a block's queries, and for
  // each of its keys.
  Blocks(const AttentionHead& head, int64_t whole, int64_t for_queries, int64_t for_keys)
      : width(in_whole_vectors(head.size)),
        scale(1 / std::sqrt(static_cast<float>(head.size))),
        scratch((whole + 2) * head.length * width + (for_queries + 1) * kQueries * width +
                (for_keys + 2) * kKeys * kQueries),
        keys(scratch.take(head.length * width)),
        values(scratch.take(head.length * width)),
        scores(scratch.take(kKeys * kQueries)),
        cap_derivatives(scratch.take(kKeys * kQueries)),
        head_(head),
        queries_(scratch.take(width * kQueries)) {
    gather(head.keys, head.length, keys);
    gather(head.values, head.length, values);
  }

  bool next_queries() {
    query += query_count;
    query_count = std::min(kQueries, head_.length - query);
    if (query_count == 0) return false;
    lanes = in_whole_vectors(query_count);
    into_lanes(head_.queries, queries_);
    for (int64_t lane = 0; lane < lanes; lane += kLanes) scale_lanes(queries_ + lane, all(scale));
    key = std::max<int64_t>(0, query - head_.window + 1);
    key_count = 0;
    return true;
  }

  // Finds `scores`, [keys, queries].
  bool next_keys() {
    const int64_t end = query + query_count;
    key += key_count;
    key_count = std::min(kKeys, (head_.causal ? end : std::min(head_.length, end + head_.window - 1)) - key);
    if (key_count == 0) return false;
    small_product(
        {key_count, lanes, head_.size, keys + key * width, width, 1, queries_, kQueries, scores, kQueries, false});
    if (head_.softcap > 0) cap();
    const int64_t least = head_.causal ? 0 : 1 - head_.window;
    if (head_.slope != 0 || query - (key + key_count - 1) < least || end - 1 - key >= head_.window) mask(least);
    return true;
  }

  // The keys of these lanes' dropout.
  HWY_INLINE Words dropout_keys(int64_t lane) const {
    return hash_pair(hn::LoadN(kWord, head_.dropout_keys + query + lane, query_count - lane), head_.number);
  }

  // What dropout multiplies these lanes' weights by.
  HWY_INLINE Floats kept(Words lane_keys, int64_t row) const {
    const auto dropped = hash_pair(lane_keys, head_.positions[key + row]) < hn::Set(kWord, head_.drop_below);
    return hn::IfThenZeroElse(hn::RebindMask(kFloat, dropped), all(head_.kept_scale));
  }

  // From rows that lie a step apart to rows of `width`, and back.
  void gather(const float* from, int64_t rows, float* to) const {
    if (width > head_.size) std::fill_n(to, rows * width, 0);
    simd::copy_rows(from, head_.step, rows, head_.size, to, width);
  }
  void scatter(const float* from, float* to) const {
    simd::copy_rows(from, width, head_.length, head_.size, to, head_.step);
  }

  // From this block's rows of an array to [size, queries], and back.
  void into_lanes(const float* from, float* to) const {
    for (int64_t i = 0; i < head_.size; ++i) hn::Store(all(0), kFloat, to + i * kQueries + lanes - kLanes);
    simd::transpose(from + query * head_.step, head_.step, query_count, head_.size, to, kQueries);
  }
  void out_of_lanes(const float* from, float* to) const {
    simd::transpose(from, kQueries, head_.size, query_count, to + query * head_.step, head_.step);
  }
  // Multiplies these lanes of [size, queries].
  HWY_INLINE void scale_lanes(float* x, Floats factors) const {
    for (float* row = x; row < x + head_.size * kQueries; row += kQueries)
      hn::Store(hn::Load(kFloat, row) * factors, kFloat, row);
  }

  const int64_t width;
  const float scale;
  Scratch scratch;
  float* const keys;
  float* const values;
  float* const scores;
  float* const cap_derivatives;  // beside each score, if there is a soft cap
  int64_t query = 0;
  int64_t query_count = 0;
  int64_t lanes = 0;
  int64_t key = 0;
  int64_t key_count = 0;

 private:
  // A NaN stays one, so that a run that diverges shows it.
  void cap() const {
    for (int64_t lane = 0; lane < lanes; lane += kLanes) {
      for (int64_t place = lane; place < key_count * kQueries; place += kQueries) {
        const Floats scaled = hn::Load(kFloat, scores + place) * all(1 / head_.softcap);
        const Floats bent = hn::IfThenElse(hn::IsNaN(scaled), scaled, hn::Tanh(kFloat, scaled));
        hn::Store(bent * all(head_.softcap), kFloat, scores + place);
        hn::Store(hn::NegMulAdd(bent, bent, all(1)), kFloat, cap_derivatives + place);
      }
    }
  }

  // A query sees the keys from `least` places before it to just under the window.
  void mask(int64_t least) const {
    for (int64_t lane = 0; lane < lanes; lane += kLanes) {
      Floats distance = hn::Iota(kFloat, static_cast<float>(query + lane - key));
      for (float* row = scores + lane; row < scores + key_count * kQueries; row += kQueries, distance -= all(1)) {
        const auto seen =
            hn::And(distance >= all(static_cast<float>(least)), distance < all(static_cast<float>(head_.window)));
        const Floats biased = hn::NegMulAdd(hn::Abs(distance), all(head_.slope), hn::Load(kFloat, row));
        hn::Store(hn::IfThenElse(seen, biased, all(kHidden)), kFloat, row);
      }
    }
  }

  const AttentionHead& head_;
  float* const queries_;
};

}  // namespace

void attend(const AttentionHead& head, float* outputs, float* log_sums) {
  Blocks at(head, 0, 1, 0);
  float* mixed = at.scratch.take(at.width * kQueries);
  std::array<float, kQueries> tops;
  std::array<float, kQueries> totals;
  while (at.next_queries()) {
    tops.fill(kHidden);
    totals.fill(0);
    for (bool started = false; at.next_keys(); started = true) {
      for (int64_t lane = 0; lane < at.lanes; lane += kLanes) {
        float* scores = at.scores + lane;
        const Floats old_top = hn::LoadU(kFloat, &tops[lane]);
        Floats top = old_top;
        for (int64_t row = 0; row < at.key_count; ++row) top = hn::Max(top, hn::Load(kFloat, scores + row * kQueries));
        const Floats shrink = exponential(old_top - top);
        Floats total = hn::LoadU(kFloat, &totals[lane]) * shrink;
        const Words dropout_keys = at.dropout_keys(lane);
        for (int64_t row = 0; row < at.key_count; ++row) {
          const Floats power = exponential(hn::Load(kFloat, scores + row * kQueries) - top);
          total += power;
          hn::Store(head.drop_below > 0 ? power * at.kept(dropout_keys, row) : power, kFloat, scores + row * kQueries);
        }
        hn::StoreU(top, kFloat, &tops[lane]);
        hn::StoreU(total, kFloat, &totals[lane]);
        if (started) at.scale_lanes(mixed + lane, shrink);
      }
      small_product({head.size, at.lanes, at.key_count, at.values + at.key * at.width, 1, at.width, at.scores, kQueries,
                     mixed, kQueries, started});
    }
    for (int64_t lane = 0; lane < at.lanes; lane += kLanes)
      at.scale_lanes(mixed + lane, all(1) / hn::LoadU(kFloat, &totals[lane]));
    at.out_of_lanes(mixed, outputs);
    for (int64_t lane = 0; lane < at.query_count; ++lane)
      log_sums[at.query + lane] = tops[lane] + std::log(totals[lane]);
  }
}

void attend_backward(const AttentionHead& head, const AttentionGradients& arrays) {
  Blocks at(head, 2, 4, 1);
  const int64_t width = at.width;
  float* key_grads = at.scratch.take(head.length * width);
  float* value_grads = at.scratch.take(head.length * width);
  float* query_rows = at.scratch.take(kQueries * width);
  float* grad_rows = at.scratch.take(kQueries * width);
  float* grad_lanes = at.scratch.take(width * kQueries);
  float* query_grads = at.scratch.take(width * kQueries);
  float* score_grads = at.scratch.take(kKeys * kQueries);
  std::fill_n(key_grads, head.length * width, 0);
  std::fill_n(value_grads, head.length * width, 0);
  while (at.next_queries()) {
    const int64_t first = at.query * head.step;
    at.gather(head.queries + first, at.query_count, query_rows);
    at.gather(arrays.output_grads + first, at.query_count, grad_rows);
    at.into_lanes(arrays.output_grads, grad_lanes);
    at.into_lanes(arrays.outputs, query_grads);
    // The mean of a query's weights' gradients is its output times that output's gradient.
    std::array<float, kQueries> means;
    for (int64_t lane = 0; lane < at.lanes; lane += kLanes) {
      Floats total = all(0);
      for (int64_t i = lane; i < head.size * kQueries; i += kQueries) {
        total = hn::MulAdd(hn::Load(kFloat, query_grads + i), hn::Load(kFloat, grad_lanes + i), total);
      }
      hn::StoreU(total, kFloat, &means[lane]);
    }
    for (bool started = false; at.next_keys(); started = true) {
      const int64_t key = at.key * width;
      small_product({at.key_count, at.lanes, head.size, at.values + key, width, 1, grad_lanes, kQueries, score_grads,
                     kQueries, false});
      for (int64_t lane = 0; lane < at.lanes; lane += kLanes) {
        const Floats log_sum = hn::LoadN(kFloat, arrays.log_sums + at.query + lane, at.query_count - lane);
        const Floats mean = hn::LoadU(kFloat, &means[lane]);
        const Words dropout_keys = at.dropout_keys(lane);
        for (int64_t row = 0; row < at.key_count; ++row) {
          const int64_t place = row * kQueries + lane;
          const Floats weight = exponential(hn::Load(kFloat, at.scores + place) - log_sum);
          const Floats kept = head.drop_below > 0 ? at.kept(dropout_keys, row) : all(1);
          hn::Store(weight * kept, kFloat, at.scores + place);
          Floats scale = all(at.scale);
          if (head.softcap > 0) scale *= hn::Load(kFloat, at.cap_derivatives + place);
          hn::Store(weight * scale * hn::MulSub(hn::Load(kFloat, score_grads + place), kept, mean), kFloat,
                    score_grads + place);
        }
      }
      small_product({at.key_count, width, at.query_count, at.scores, kQueries, 1, grad_rows, width, value_grads + key,
                     width, true});
      small_product({at.key_count, width, at.query_count, score_grads, kQueries, 1, query_rows, width, key_grads + key,
                     width, true});
      small_product({head.size, at.lanes, at.key_count, at.keys + key, 1, width, score_grads, kQueries, query_grads,
                     kQueries, started});
    }
    at.out_of_lanes(query_grads, arrays.query_grads);
  }
  at.scatter(key_grads, arrays.key_grads);
  at.scatter(value_grads, arrays.value_grads);
}

}  // namespace ablate::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ablate::simd {

HWY_EXPORT(attend);
HWY_EXPORT(attend_backward);

void attend(const AttentionHead& head, float* outputs, float* log_sums) {
  HWY_DYNAMIC_DISPATCH(attend)(head, outputs, log_sums);
}

void attend_backward(const AttentionHead& head, const AttentionGradients& arrays) {
  HWY_DYNAMIC_DISPATCH(attend_backward)(head, arrays);
}

}  // namespace ablate::simd
#endif
