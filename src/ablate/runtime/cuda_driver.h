#pragma once

#include <optional>
#include <string>

namespace ablate {

// What nvidia-smi says of this machine. A number that it does not give is 0.
struct CudaDriver {
  // Asks once.
  static const CudaDriver& installed();

  // The newest major version of CUDA that runs here, or that comes closest.
  int best_cuda() const { return obstacle(13) ? 12 : 13; }
  // Why that major version of CUDA does not run here.
  std::optional<std::string> obstacle(int cuda) const;

  int version = 0;  // such as 580
  // The oldest card that some CUDA plugin can use, or else the newest.
  std::string card;
  double compute_capability = 0;
};

}  // namespace ablate
