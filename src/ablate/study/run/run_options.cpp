#include "ablate/study/run/run_options.h"

#include "ablate/base/error.h"
#include "ablate/study/run/rendezvous.h"

namespace ablate {

Share Share::parse(const std::string& text, const std::string& flag) {
  if (text.empty()) return {};
  const std::vector<std::string> parts = split(text, '/');
  const Share share = {parse_integer(parts.front()).value_or(-1), parse_integer(parts.back()).value_or(0)};
  if (parts.size() != 2 || share.index < 0 || share.index >= share.count) {
    reject("{} must be I/N with I from 0 to N - 1, such as 0/4, not '{}'", flag, text);
  }
  return share;
}

BackendOptions RunOptions::backend(const std::string& out, int64_t cpu_devices) const {
  BackendOptions options = {platform, platform == Platform::kCpu ? cpu_devices : devices};
  if (host.count > 1) options.rendezvous = meet_in(open_store(out), host.index, host.count);
  return options;
}

}  // namespace ablate
