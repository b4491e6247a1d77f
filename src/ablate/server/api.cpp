#include "ablate/server/api.h"

#include <map>
#include <nlohmann/json.hpp>

#include "ablate/base/json.h"
#include "ablate/report/render.h"
#include "ablate/study/manifest.h"

namespace ablate::server {
namespace {

// By id, which is the folder's name. A request's id is only ever looked up here, so it never becomes a path.
std::map<std::string, fs::path> studies_in(const fs::path& folder) {
  std::error_code unreadable;
  if (fs::exists(folder / "study.json", unreadable)) return {{folder.filename(), folder}};
  std::map<std::string, fs::path> studies;
  for (const fs::path& entry : fs::directory_iterator(folder)) {
    if (!fs::is_symlink(entry) && fs::exists(entry / "study.json", unreadable)) studies[entry.filename()] = entry;
  }
  return studies;
}

Json runs_of(const StudyOutcome& study) {
  Json runs = Json::array();
  for (const VariantOutcome& variant : study.variants) {
    for (const RunOutcome& run : variant.runs) {
      runs.push_back({{"variant", variant.name},
                      {"seed", run.seed},
                      {"state", run_state_name(run.state)},
                      {"value", run.value ? Json(*run.value) : Json()}});
    }
  }
  return runs;
}

}  // namespace

Reply error_reply(int status, const std::string& message) { return {status, compact_json({{"error", message}})}; }

Reply answer(const fs::path& folder, const std::string& path) {
  const std::string top = "/api/v1/studies";
  const std::map<std::string, fs::path> studies = studies_in(folder);
  Json list = Json::array();
  for (const auto& [id, location] : studies) {
    list.push_back({{"id", id}});
    const std::string route = strf("{}/{}", top, id);
    if (path == route + "/runs") return {200, compact_json({{"runs", runs_of(read_outcome(location))}})};
    if (path != route) continue;
    const Json results = Json::parse(render_json(compare_variants(read_outcome(location))));
    return {200, compact_json({{"id", id}, {"results", results}})};
  }
  if (path == top) return {200, compact_json({{"studies", list}})};
  return error_reply(404, strf("the routes are {0}, {0}/ID and {0}/ID/runs", top));
}

}  // namespace ablate::server
