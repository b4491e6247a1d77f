#pragma once

#include <functional>
#include <optional>

#include "ablate/io/safetensors.h"
#include "ablate/models/parameters.h"

namespace ablate {

// A trained tensor under our name and in our layout. Reading it may convert or transpose, so that waits until needed.
struct SourceTensor {
  std::vector<Units> axes;  // which units it has, if some were removed
  std::function<HostArray()> read;
};

using SourceTensors = std::map<std::string, SourceTensor>;

// What a model takes from trained tensors, by name.
struct WeightTransfer {
  std::vector<std::string> loaded;
  std::vector<std::string> fresh;    // the source has none, or one of another size
  std::vector<std::string> dropped;  // the model has no use for it
};

WeightTransfer plan_transfer(const Architecture& model, const SourceTensors& source);

// The source's tensor, cut to the units that the parameter keeps; nothing when it does not fit.
std::optional<HostArray> transfer(const Parameter& parameter, const SourceTensors& source);

// From `source` where it fits, and else drawn from `seed`.
HostArray starting_value(const Architecture& model, const Parameter& parameter, const SourceTensors& source,
                         int64_t seed);

// Every starting value on a mesh, with one at a time on the host. `shards` is 1, or the mesh's size to spread them.
Arrays upload_weights(const Mesh& mesh, const Architecture& model, const SourceTensors& source, int64_t seed = 0,
                      int64_t shards = 1);

// The same for a pass with these ForwardOptions::matrices.
Arrays upload_for_scoring(const Mesh& mesh, const Architecture& model, const SourceTensors& source, DType matrices);

// Views that keep the file mapped. Throws InputError for a type other than F32, F16 and BF16.
HostArray view_of(const Safetensors& file, const StoredTensor& tensor);
// A file that is `checked` holds the checksum of its tensors. Returns that of the whole file.
std::string write_arrays(Store& store, const std::string& key, const HostArrays& arrays,
                         const std::map<std::string, std::string>& metadata = {}, bool checked = true);

// The tensors of `model` as a source. Throws InputError, naming `where`, unless `arrays` has exactly these.
SourceTensors as_source(const Architecture& model, const HostArrays& arrays, const std::string& where);

}  // namespace ablate
