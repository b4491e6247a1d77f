#include "ablate/runtime/ffi.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "ablate/base/log.h"
#include "ablate/graph/ops.h"
#include "ablate/kernels/kernel.h"
#include "ablate/runtime/ffi_layout.h"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

namespace ablate {
namespace {

// XLA orders its work with atomics that the thread sanitizer cannot see. These tell it that what a thread did before
// `hand_over` comes before what another does after `take_over` of the same address.
void hand_over([[maybe_unused]] void* address) {
#ifdef __SANITIZE_THREAD__
  __tsan_release(address);
#endif
}

void take_over([[maybe_unused]] void* address) {
#ifdef __SANITIZE_THREAD__
  __tsan_acquire(address);
#endif
}

std::vector<Buffer> buffers_of(const ffi::Arrays& list) {
  std::vector<Buffer> buffers;
  buffers.reserve(list.count);
  for (const ffi::Array* array : std::span(list.arrays, list.count)) {
    // Kernels take only these and integers of 32 bits.
    const DType dtype = array->type == ffi::kF32 ? DType::kF32 : array->type == ffi::kBF16 ? DType::kBF16 : DType::kI32;
    buffers.push_back({dtype, std::span(array->shape, array->rank), array->data});
  }
  return buffers;
}

// The CPU's devices share one pool. Runs side by side do best on their own cores, and one left alone on all of them.
int64_t busy_devices(const ffi::Frame& frame) {
  constexpr double kRecent = 0.25;
  static std::array<std::atomic<double>, 64> busy_until;
  ffi::FindDevice device = {{sizeof(device)}, frame.context};
  if (frame.api->find_device(&device) != nullptr) fail("XLA does not say which device runs a kernel");
  const double now = monotonic_seconds();
  busy_until[device.ordinal % busy_until.size()] = now + kRecent;
  return std::max<int64_t>(1, std::ranges::count_if(busy_until, [&](double until) { return until > now; }));
}

Threads threads_of(const ffi::Frame& frame) {
  int64_t count = 0;
  ffi::CountThreads pool = {{sizeof(pool)}, frame.context, &count};
  if (frame.api->count_threads(&pool) != nullptr) fail("XLA gives a kernel no threads");
  const auto schedule = [&frame](std::function<void()> work) {
    using Work = std::function<void()>;
    const auto run = [](void* data) {
      take_over(data);
      (*std::unique_ptr<Work>(static_cast<Work*>(data)))();
    };
    auto* data = new Work(std::move(work));
    ffi::Schedule task = {{sizeof(task)}, frame.context, run, data};
    hand_over(data);
    // It fails only without a pool.
    frame.api->schedule(&task);
  };
  return Threads(divide_up(count, busy_devices(frame)) - 1, schedule);
}

ffi::Failure* handle_kernel(ffi::Frame* frame) {
  if (const ffi::Extension* asked = frame->header.extension;
      asked != nullptr && asked->type == ffi::kMetadataExtension) {
    asked->metadata->version = {{sizeof(ffi::Version)}, ffi::kMajor, ffi::kMinor};
    asked->metadata->traits = 0;
    return nullptr;
  }
  // A kernel follows those that have ended. Two that overlap stay unordered, so a race between them is still found.
  static char ended_kernels = 0;
  take_over(&ended_kernels);
  try {
    const auto* name = static_cast<const ffi::Text*>(frame->attributes.values[0]);
    const auto* words = static_cast<const ffi::Numbers*>(frame->attributes.values[1]);
    run_kernel({name->data, name->size},
               {buffers_of(frame->inputs), buffers_of(frame->results), {words->data, words->size}, threads_of(*frame)});
    hand_over(&ended_kernels);
    return nullptr;
  } catch (const std::exception& error) {
    ffi::CreateFailure failure = {{sizeof(failure)}, error.what(), ffi::kInternalError};
    return frame->api->create_failure(&failure);
  }
}

}  // namespace

void register_kernels(const Pjrt& api) {
  static std::once_flag once;
  std::call_once(once, [&] {
    const PJRT_Extension_Base* link = api->extension_start;
    while (link != nullptr && link->type != PJRT_Extension_Type_FFI) link = link->next;
    if (link == nullptr || link->struct_size < sizeof(ffi::PjrtExtension)) {
      fail("{} cannot call kernels; run `ablate backend install cpu`", api.library().string());
    }
    const auto text = [](std::string_view view) { return ffi::Text{view.data(), view.size()}; };
    ffi::Registration handler = {sizeof(handler), text(kKernelTarget), handle_kernel, text("Host")};
    api.check(reinterpret_cast<const ffi::PjrtExtension*>(link)->register_handler(&handler));
  });
}

}  // namespace ablate
