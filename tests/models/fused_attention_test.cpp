#include "ablate/nn/fused_attention.h"

#include "ablate/graph/inspect.h"
#include "ablate/models/batch.h"
#include "support/backend.h"
#include "support/scratch.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

// No CPU can run the call, so this runs what it is given.
TEST(FusedAttention, GivesEachDeviceTheExamplesInItsOwnRows) {
  constexpr int32_t kDevices = 4;
  constexpr int32_t kOwnTokens = 2 * 16;
  constexpr int32_t kWidth = 2 * 8;
  const BatchShape shape = {8, 16, 12};
  // The last device has only padding, and one has most of the examples.
  Split split{.offsets = {0, 16, 31, 45, 57, 62, 67, 71, 73, 74, 75}};
  split.ids.resize(split.offsets.back());
  const Architecture model({}, {formats::kClassify, 2, {"a", "b"}, shape.row_length}, {});
  const HostBatch batch(model, shape, split, pack(lengths_of(split), shape.row_length));
  const Tensor x = constant(0, DType::kBF16, {shape.tokens(), 2, 8});
  const Tensors ops = needed_ops({fused_attention(x, x, x, Batch(model, shape), {.devices = kDevices})});
  const Tensor call = *std::ranges::find(ops, "on_each_device", op_name);
  Computation lists{"lists", kDevices};
  lists.output("lengths", call->inputs[3]);
  lists.output("offsets", call->inputs[5]);
  const HostArrays results = run_on_host(lists, batch.arrays);

  for (int32_t device = 0; device < kDevices; ++device) {
    const auto own = [&](const char* name) {
      return to_vector<int32_t>(results.at(name).slice(0, 2 * device, 2 * device + 2));
    };
    std::vector<int32_t> lengths;
    std::vector<int32_t> offsets;
    for (const auto& [example, start] : batch.packing.places) {
      if (start / kOwnTokens != device) continue;
      lengths.push_back(static_cast<int32_t>(split.length(example)));
      offsets.push_back(static_cast<int32_t>(start % kOwnTokens * kWidth));
    }
    lengths.resize(shape.examples, 0);
    offsets.resize(shape.examples + 2, kOwnTokens * kWidth);
    EXPECT_EQ(own("lengths"), lengths) << device;
    EXPECT_EQ(own("offsets"), offsets) << device;
  }
}

}  // namespace
}  // namespace ablate
