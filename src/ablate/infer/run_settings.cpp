#include "ablate/infer/run_settings.h"

#include <limits>
#include <nlohmann/json.hpp>

#include "ablate/io/checksum.h"

namespace ablate {

void take_run_settings(const fs::path& model, const KeyLocations& given, DataConfig& data) {
  std::error_code absent;
  const fs::path run = fs::equivalent(model, model / "../model", absent) ? model / ".." : model;
  const fs::path path = run / "config.json";
  if (!fs::exists(run / "model/config.json", absent) || !fs::exists(path, absent)) return;
  Json record;
  try {
    record = parse_sealed(read_file(path), path.string(), std::numeric_limits<int>::max());
  } catch (const DamagedFile& error) {
    reject("{}; restore it, or copy {} elsewhere and give the run's data.clean with --set", error.what(),
           (run / "model").string());
  }
  if (!record.contains("config")) return;
  for (const char* key : {"data.clean", "data.long_rows", "data.no_label"}) {
    if (!given.has(key) && record["config"].contains(key))
      fields_of(data).assign(key, record["config"][key], {path.string()});
  }
}

}  // namespace ablate
