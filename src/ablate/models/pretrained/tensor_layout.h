#pragma once

#include "ablate/models/pretrained/family.h"
#include "ablate/nn/parameter.h"

// How a tensor of ours lies in the one of theirs that `place` names. `outputs` is our tensor's first axis.
namespace ablate {

Shape their_shape(const TensorName& place, Shape ours);

// Which of their outputs ours are.
std::vector<int64_t> their_outputs(const TensorName& place, const Units& outputs);

HostArray from_theirs(const TensorName& place, const Units& outputs, const HostArray& theirs);
// `parts` are all of our tensors that lie in theirs, by their `part`.
HostArray to_theirs(const TensorName& place, const Units& outputs, const std::vector<HostArray>& parts);

}  // namespace ablate
