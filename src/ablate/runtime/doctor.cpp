#include "ablate/runtime/doctor.h"

#include <algorithm>

#include "ablate/base/parallel.h"
#include "ablate/graph/ops.h"
#include "ablate/runtime/cuda_driver.h"
#include "ablate/runtime/memory/host_memory.h"
#include "ablate/runtime/plugins.h"

namespace ablate {
namespace {

// Small whole numbers, so that the right answer is exact in float32 and in bf16 with a float32 sum.
void check_product(Backend& backend, int64_t device, DType dtype) {
  constexpr int64_t kSize = 128;
  std::vector<float> matrix(kSize * kSize);
  for (size_t i = 0; i < matrix.size(); ++i) matrix[i] = static_cast<float>((i * i + i / kSize + device) % 7) - 3;
  std::vector<float> expected(matrix.size());
  for (int64_t i = 0; i < kSize * kSize; ++i) {
    for (int64_t k = 0; k < kSize; ++k) expected[i] += matrix[i / kSize * kSize + k] * matrix[k * kSize + i % kSize];
  }

  const Tensor x = convert(input("x", DType::kF32, {kSize, kSize}), dtype);
  Computation product{"product"};
  product.output("y", matmul(x, x, Transposed::kNeither, DType::kF32));
  const Mesh mesh = backend.device(device);
  const Arrays inputs = {{"x", Array(mesh, HostArray::of(matrix, x.shape()))}};
  const HostArray result = backend.compile(product).run(mesh, {&inputs}).at("y").to_host();
  if (!std::ranges::equal(result.values<float>(), expected)) {
    fail("device {} gives a wrong {} product: the device or its plugin is faulty, so do not train on it", device,
         dtype_name(dtype));
  }
}

// Each device gives its number, and each must get the total.
void check_all_reduce(Backend& backend) {
  const Mesh mesh = backend.all_devices();
  const int64_t count = mesh.size();
  std::vector<float> numbers;
  for (int64_t i = 1; i <= count; ++i) numbers.push_back(static_cast<float>(i));
  Computation total{"all_reduce", count};
  total.output("y", broadcast_to(sum(input("x", DType::kF32, {count}, 0)), {count}), 0);
  const Arrays inputs = {{"x", Array(mesh, HostArray::vector(numbers), 0)}};
  const HostArray result = backend.compile(total).run(mesh, {&inputs}).at("y").to_host();
  const float expected = static_cast<float>(count * (count + 1)) / 2;
  for (const float value : result.values<float>()) {
    if (value != expected) {
      fail("an all-reduce gives {}, not {}: the links between the devices are faulty; use train.parallel: runs", value,
           expected);
    }
  }
}

std::string describe_driver(const CudaDriver& driver) {
  if (driver.version == 0) return "unknown, since nvidia-smi does not answer";
  if (const auto obstacle = driver.obstacle(12)) return strf("{}, for no plugin: {}", driver.version, *obstacle);
  if (const auto obstacle = driver.obstacle(13)) return strf("{}, for CUDA 12: {}", driver.version, *obstacle);
  return strf("{}, for CUDA 13", driver.version);
}

}  // namespace

void check_devices(const BackendOptions& options, const std::function<void(const std::string&)>& say) {
  say(strf("host        {}, {} cores, {}", processor_name(), core_count(),
           human_bytes(static_cast<double>(host_memory_bytes()))));
  require_hardware(options.platform);
  if (options.platform == Platform::kGpu) say("driver      " + describe_driver(CudaDriver::installed()));
  say(strf("plugin      {}", require_plugin(options.platform).string()));
  Backend backend(options);
  const auto memory = backend.memory_limit();
  say(strf("devices     {} x {} ({}){}", backend.device_count(), backend.device_kind(),
           platform_name(backend.platform()),
           memory ? ", " + human_bytes(static_cast<double>(*memory)) + " each" : ""));
  for (int64_t device = 0; device < backend.device_count(); ++device) {
    check_product(backend, device, DType::kF32);
    check_product(backend, device, DType::kBF16);
    say(strf("product     ok on device {}, in f32 and bf16", device));
  }
  check_all_reduce(backend);
  const int64_t count = backend.all_devices().size();
  say(strf("all-reduce  ok over {}", count_of(count, "device")));
}

}  // namespace ablate
