#pragma once

#include "ablate/runtime/backend.h"
#include "ablate/runtime/pjrt.h"

namespace ablate {

// A PJRT client and the devices chosen from it.
class Client {
 public:
  explicit Client(BackendOptions options);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  const Pjrt& api() const { return *mesh.api; }
  std::optional<int64_t> memory_limit() const;

  Mesh mesh;
  std::string device_kind;
  std::string version;
  int64_t host = 0;
  int64_t hosts = 1;

 private:
  void create();
  void find_devices();

  BackendOptions options_;
  std::shared_ptr<PJRT_Client> handle_;
};

// The device's host and id, which order the devices of a mesh.
std::pair<int64_t, int64_t> place_of(const Pjrt& api, PJRT_DeviceDescription* description);

}  // namespace ablate
