#include "ablate/runtime/cuda_driver.h"

#include <map>
#include <tuple>

#include "ablate/base/process.h"
#include "ablate/base/text.h"

namespace ablate {
namespace {

struct CudaNeeds {
  int driver;
  double compute_capability;
};

constexpr CudaNeeds needs_of_cuda(int major) { return major == 12 ? CudaNeeds{525, 5.2} : CudaNeeds{580, 7.5}; }

// A line for each card.
std::vector<std::string> ask_nvidia_smi(const std::string& fields) {
  const auto program = find_program("nvidia-smi");
  if (!program) return {};
  using enum ProcessOptions::Stream;
  const ProcessResult listing =
      run_process({*program, "--query-gpu=" + fields, "--format=csv,noheader"}, {kCapture, kDiscard});
  return listing.status == 0 ? split(trim(listing.output), '\n') : std::vector<std::string>();
}

CudaDriver read_cuda_driver() {
  CudaDriver driver;
  // Apart, since an old driver does not know compute_cap, and then answers nothing.
  for (const std::string& line : ask_nvidia_smi("driver_version"))
    driver.version = static_cast<int>(parse_integer(line.substr(0, line.find('.'))).value_or(0));
  std::map<double, std::string> cards;
  for (const std::string& line : ask_nvidia_smi("compute_cap,name")) {
    const size_t comma = line.find(',');
    if (const auto capability = parse_number(line.substr(0, comma))) cards[*capability] = trim(line.substr(comma + 1));
  }
  if (cards.empty()) return driver;
  const auto usable = cards.lower_bound(needs_of_cuda(12).compute_capability);
  std::tie(driver.compute_capability, driver.card) = usable != cards.end() ? *usable : *cards.rbegin();
  return driver;
}

}  // namespace

const CudaDriver& CudaDriver::installed() {
  static const CudaDriver kInstalled = read_cuda_driver();
  return kInstalled;
}

std::optional<std::string> CudaDriver::obstacle(int cuda) const {
  const CudaNeeds needs = needs_of_cuda(cuda);
  if (compute_capability > 0 && compute_capability < needs.compute_capability) {
    return strf("CUDA {} needs compute capability {:.1f}, and the {} has {:.1f}", cuda, needs.compute_capability, card,
                compute_capability);
  }
  if (version > 0 && version < needs.driver)
    return strf("CUDA {} needs NVIDIA's driver {} or later, and this machine has {}", cuda, needs.driver, version);
  return std::nullopt;
}

}  // namespace ablate
