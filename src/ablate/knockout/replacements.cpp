#include "ablate/knockout/replacements.h"

#include "ablate/graph/functions.h"

namespace ablate {
namespace {

// The donor's token at the same share of its length, so that first meets first and last meets last.
int64_t donor_position(int64_t position, int64_t length, int64_t donor_length) {
  return length == 1 ? 0 : (2 * position * (donor_length - 1) + length - 1) / (2 * (length - 1));
}

}  // namespace

Replacements::Replacements(const LoadedModel& loaded, const KnockoutData& data, const BatchPlan& plan, Replacement with,
                           const Positions& positions, int64_t seed, std::set<SiteKind> kinds, int64_t stages)
    : loaded_(loaded), data_(data), shape_(plan.shape), kinds_(std::move(kinds)), stages_(stages) {
  if (with == Replacement::kMean) find_means(positions);
  if (with == Replacement::kMean || with == Replacement::kZero) return;

  donors_ = with == Replacement::kPaired ? &data.scored.paired : &data.reference().split;
  donor_of_ = axis_range(0, data.scored.split.size());
  if (with == Replacement::kResample) choose_donors(seed);
  donor_shape_.row_length = row_length_for(*donors_);
  for (const Packing& packing : plan.batches) {
    donor_shape_ = donor_shape_.covering({pack_donors(packing).rows, 1, shape_.examples});
  }
  donor_cache_.emplace(loaded, donor_shape_, stages, [&](const StageView& view, Computation& computation) {
    for (const auto& [kind, value] : view.values) {
      if (kinds_.contains(kind)) computation.output(name_for("donor", kind), value);
    }
  });
}

void Replacements::find_means(const Positions& positions) {
  const Split& reference = data_.reference().split;
  const auto count = static_cast<double>(positions.count_in(reference));
  std::vector<std::map<std::string, std::vector<double>>> totals(stages_);
  const auto observe = [&](const StageView& view, Computation& computation) {
    const Tensor chosen = greater(unsqueeze(input("chosen", DType::kI32, {view.model.batch().shape.tokens()}), 1), 0);
    for (const auto& [kind, value] : view.values) {
      if (kinds_.contains(kind)) computation.output(name_for("mean", kind), sum(select(chosen, to_f32(value), 0), {0}));
    }
  };
  const auto masks = [&](const HostBatch& batch) {
    return HostArrays{{"chosen", HostArray::vector(positions.mask_of(reference, batch))}};
  };
  const auto collect = [&](const HostBatch&, const std::vector<HostArrays>& sums) {
    for (int64_t stage = 0; stage < stages_; ++stage) {
      for (const auto& [name, array] : sums[stage]) {
        std::vector<double>& total = totals[stage][name];
        total.resize(array.size());
        for (size_t i = 0; i < total.size(); ++i) total[i] += array.values<float>()[i] / count;
      }
    }
  };
  collect_activations(loaded_, reference, "means", {stages_, observe, masks, collect});
  for (const auto& stage : totals) {
    HostArrays& means = means_.emplace_back();
    for (const auto& [name, total] : stage)
      means[name] = HostArray::vector(std::vector<float>(total.begin(), total.end()));
  }
}

// Among the scored examples, none is its own donor.
void Replacements::choose_donors(int64_t seed) {
  const int64_t count = donors_->size();
  for (int64_t& example : donor_of_) {
    const Random random = Random(seed).at("resample").at(example);
    example = data_.own_reference ? random.below(count) : (example + 1 + random.below(count - 1)) % count;
  }
}

// Its examples are the places of `packing`.
Packing Replacements::pack_donors(const Packing& packing) const {
  std::vector<int64_t> lengths;
  lengths.reserve(packing.places.size());
  for (const Packing::Place& place : packing.places) lengths.push_back(donors_->length(donor_of_[place.example]));
  return pack(lengths, donor_shape_.row_length);
}

Tensor Replacements::value_for(const SiteValue& site) const {
  const DType dtype = site.value.dtype();
  const int64_t features = site.value.dim(1);
  if (!means_.empty()) return convert(input(name_for("mean", site.kind), DType::kF32, {features}), dtype);
  if (!donor_cache_) return constant(0, dtype);
  return take(input(name_for("donor", site.kind), dtype, {donor_shape_.tokens(), features}),
              site.at_rows(input("donor/tokens", DType::kI32, {shape_.tokens()})));
}

std::vector<Arrays> Replacements::inputs(int64_t device, const Packing& packing) const {
  std::vector<Arrays> stages(stages_);
  for (size_t stage = 0; stage < means_.size(); ++stage) stages[stage] = loaded_.upload(device, means_[stage]);
  if (!donor_cache_) return stages;

  Packing donors = pack_donors(packing);
  std::vector<int32_t> tokens(shape_.tokens());
  for (Packing::Place& donor : donors.places) {
    const auto [example, start] = packing.places[donor.example];
    donor.example = donor_of_[example];
    const int64_t length = data_.scored.split.length(example);
    for (int64_t position = 0; position < length; ++position) {
      tokens[start + position] =
          static_cast<int32_t>(donor.start + donor_position(position, length, donors_->length(donor.example)));
    }
  }
  stages = donor_cache_->run(
      device, loaded_.upload(device, HostBatch(loaded_.every_token, donor_shape_, *donors_, donors).arrays));
  const Array uploaded(loaded_.mesh(device), HostArray::vector(tokens));
  for (Arrays& stage : stages) stage["donor/tokens"] = uploaded;
  return stages;
}

}  // namespace ablate
