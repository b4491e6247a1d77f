#include "ablate/runtime/gauges.h"

#include <immintrin.h>
#include <unistd.h>

#include <algorithm>

#include "ablate/base/log.h"
#include "ablate/base/parallel.h"
#include "ablate/runtime/compile/tpu_compiler.h"
#include "ablate/runtime/pjrt.h"

namespace ablate {
namespace {

struct DataSheet {
  std::string_view kind;  // a part of what the plugin reports
  double teraflops;
  std::string_view tpu_family;  // as it is rented
};

// The first match of a kind counts. A device of v2, v3 and TPU7x is half a chip.
constexpr std::array<DataSheet, 19> kDataSheets = {{
    {"TPU v2", 22.5, "v2"}, {"TPU v3", 61.5, "v3"}, {"TPU v4", 275, "v4"},  {"TPU v5 lite", 197, "v5litepod"},
    {"TPU v5e", 197},       {"TPU v5", 459, "v5p"}, {"TPU v6", 918, "v6e"}, {"TPU7x", 1153.5, "tpu7x"},
    {"H100 PCIe", 756},     {"H100 NVL", 835},      {"H200 NVL", 835},      {"H100", 989},
    {"H200", 989},          {"NVIDIA A100", 312},   {"L40S", 362},          {"NVIDIA L40", 181},
    {"NVIDIA L4", 121},     {"V100", 125},          {"Tesla T4", 65},
}};

// Enough independent sums to fill every pipeline.
constexpr int kChains = 12;
constexpr int kRounds = 10'000;

// Each gives the FLOPs that it did. The empty statements hold the sums in registers, and keep them from being dropped.
[[gnu::target("avx512f")]] double multiply_add_512() {
  const __m512 half = _mm512_set1_ps(0.5F);
  __m512 sums[kChains] = {};
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll kChains
    for (__m512& sum : sums) {
      sum = _mm512_fmadd_ps(half, half, sum);
      asm volatile("" : "+v"(sum));
    }
  }
  return 2.0 * 16 * kChains * kRounds;
}

[[gnu::target("fma")]] double multiply_add_256() {
  const __m256 half = _mm256_set1_ps(0.5F);
  __m256 sums[kChains] = {};
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll kChains
    for (__m256& sum : sums) {
      sum = _mm256_fmadd_ps(half, half, sum);
      asm volatile("" : "+x"(sum));
    }
  }
  return 2.0 * 8 * kChains * kRounds;
}

// The best of many tries, each too short to be interrupted often. Together they take about a millisecond.
std::optional<double> measure_core_flops() {
  constexpr int kTries = 30;
  if (!__builtin_cpu_supports("fma")) return std::nullopt;
  double best = 0;
  for (int i = 0; i < kTries; ++i) {
    const double start = monotonic_seconds();
    const double flops = __builtin_cpu_supports("avx512f") ? multiply_add_512() : multiply_add_256();
    best = std::max(best, flops / (monotonic_seconds() - start));
  }
  return best;
}

}  // namespace

std::optional<int64_t> peak_device_memory(const Mesh& mesh) {
  const Pjrt& api = *mesh.api;
  Padded<PJRT_Device_MemoryStats_Args> stats;
  stats.device = mesh.local.front();
  if (!api.consume(api->PJRT_Device_MemoryStats(&stats)).empty()) return std::nullopt;
  return stats.peak_bytes_in_use_is_set ? stats.peak_bytes_in_use : stats.bytes_in_use;
}

int64_t resident_memory() {
  std::error_code absent;
  if (!fs::exists("/proc/self/statm", absent)) return 0;
  return parse_integer(split(read_file("/proc/self/statm"), ' ').at(1)).value_or(0) * ::sysconf(_SC_PAGE_SIZE);
}

std::optional<double> peak_flops(const Backend& backend) {
  if (backend.platform() == Platform::kCpu) {
    static const std::optional<double> kCore = measure_core_flops();
    return kCore ? std::optional(*kCore * core_count() / static_cast<double>(backend.device_count())) : std::nullopt;
  }
  for (const DataSheet& sheet : kDataSheets) {
    if (backend.device_kind().find(sheet.kind) != std::string::npos) return sheet.teraflops * 1e12;
  }
  return std::nullopt;
}

double peak_flops(const TpuType& type) {
  const auto* sheet = std::ranges::find(kDataSheets, type.name.substr(0, type.name.find('-')), &DataSheet::tpu_family);
  if (sheet == kDataSheets.end()) fail("the speed of a {} is not known", type.name);
  return sheet->teraflops * 1e12;
}

}  // namespace ablate
