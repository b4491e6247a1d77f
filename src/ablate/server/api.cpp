#include "ablate/server/api.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "ablate/cloud/rest.h"
#include "ablate/server/resources.h"
#include "ablate/server/study_view.h"
#include "ablate/server/submissions.h"
#include "ablate/server/ttl_cache.h"
#include "ablate/study/reports.h"

namespace ablate::server {
namespace {

constexpr const char* kPage =
#include "embedded/index.html.inc"
    ;
constexpr const char* kScript =
#include "embedded/dashboard.js.inc"
    ;
constexpr const char* kElements =
#include "embedded/elements.js.inc"
    ;
constexpr const char* kResults =
#include "embedded/results.js.inc"
    ;
constexpr const char* kStyle =
#include "embedded/dashboard.css.inc"
    ;
constexpr const char* kDescription =
#include "embedded/openapi.json.inc"
    ;

constexpr const char* kText = "text/plain; charset=utf-8";
constexpr const char* kHtml = "text/html; charset=utf-8";

// What stood in a route's {} parts.
using Parts = std::vector<std::string>;

Reply json_reply(const Json& value, int status = 200) { return {compact_json(value), "application/json", status}; }

std::optional<Parts> match(std::string_view pattern, const std::vector<std::string>& path) {
  const std::vector<std::string> wanted = split(pattern, '/');
  if (wanted.size() != path.size()) return std::nullopt;
  Parts parts;
  for (size_t i = 0; i < path.size(); ++i) {
    if (wanted[i] == "{}") parts.push_back(path[i]);
    if (wanted[i] != "{}" && wanted[i] != path[i]) return std::nullopt;
  }
  return parts;
}

std::string study_text_in(const Request& request) {
  if (!lowercase(request.header("content-type")).starts_with("application/json"))
    throw Refusal(415, "send Content-Type: application/json");
  try {
    const Json body = parse_json(request.body, "the request");
    if (!body.is_object() || body.size() != 1 || !body.contains("study") || !body["study"].is_string())
      reject(R"(the request must be {{"study": TEXT}}, with the text of a study file)");
    return body["study"];
  } catch (const InputError& error) {
    throw Refusal(400, error.what());
  }
}

// Whole lines from the end.
std::string tail_of(const std::string& log) {
  constexpr size_t kLongest = 256 * 1024;
  return log.size() <= kLongest ? log : log.substr(log.find('\n', log.size() - kLongest) + 1);
}

}  // namespace

Reply error_reply(int status, const std::string& message) {
  Reply reply = json_reply({{"error", message}}, status);
  if (status == 401) reply.headers["WWW-Authenticate"] = "Bearer";
  return reply;
}

class Api::Routes {
 public:
  Routes(const StudyDirectory& directory, const Guard& guard, int tensorboard_port, bool allows_code)
      : directory_(directory),
        submissions_(directory, allows_code),
        about_({{"version", ABLATE_VERSION},
                {"folder", directory.location()},
                {"allows_changes", guard.allows_changes()},
                {"guards_reading", guard.guards_reading()},
                {"tensorboard_port", tensorboard_port > 0 ? Json(tensorboard_port) : Json()}}) {}

  Reply answer(const Request& request) {
    const std::vector<std::string> path = split(request.path, '/');
    std::vector<std::string> methods;
    for (const Route& route : table_) {
      const std::optional<Parts> parts = match(route.pattern, path);
      if (!parts) continue;
      if (route.method == (request.method == "HEAD" ? "GET" : request.method)) return route.answer(request, *parts);
      methods.emplace_back(route.method);
    }
    if (methods.empty()) throw Refusal(404, "there is no such route; /api/v1/openapi.json lists them");
    Reply reply = error_reply(405, "this route takes " + join(methods, " or "));
    reply.headers["Allow"] = join(methods);
    return reply;
  }

 private:
  using Handler = std::function<Reply(const Request&, const Parts&)>;

  struct Route {
    const char* method;
    const char* pattern;
    Handler answer;
  };

  static Handler fixed(const char* body, const char* type) {
    return [=](const Request&, const Parts&) { return Reply{body, type}; };
  }

  // A reply that every reader may have for a moment.
  Handler shared(TtlCache<Reply>& cache, Reply (Routes::*make)(const Parts&)) {
    return [this, &cache, make](const Request& request, const Parts& parts) {
      return *cache.get(request.path, [&] { return (this->*make)(parts); });
    };
  }

  std::shared_ptr<const Locations> locations() {
    return locations_.get("", [&] { return directory_.studies(); });
  }

  // An id is only ever looked up, so nothing in a request becomes a path.
  std::shared_ptr<Store> store_of(const std::string& id) {
    const auto known = locations();
    if (!known->contains(id))
      throw Refusal(404, "there is no such study, or it has not started; /api/v1/studies lists them");
    return directory_.open(known->at(id));
  }

  std::shared_ptr<const Json> view_of(const std::string& id) {
    const std::shared_ptr<Store> store = store_of(id);
    return views_.get(id, [&] { return view_study(*store); });
  }

  // A study that cannot be read is listed with its error, and hides no other.
  Json describe(const std::string& id, const std::map<std::string, Submission>& submitted, bool in_full) {
    const auto submission = submitted.find(id);
    Json entry = {
        {"id", id}, {"name", id}, {"state", "incomplete"}, {"submitted", submission != submitted.end()}, {"error", ""}};
    if (!entry["submitted"] && !locations()->contains(id)) store_of(id);
    try {
      if (locations()->contains(id)) {
        const std::shared_ptr<const Json> view = view_of(id);
        entry.update(view->at("summary"));
        if (in_full) entry["results"] = view->at("results");
        const Json& counts = entry["counts"];
        entry["state"] = counts["running"] > 0   ? "running"
                         : counts["pending"] > 0 ? "incomplete"
                         : counts["crashed"] > 0 ? "failed"
                                                 : "finished";
      }
    } catch (const std::exception& error) {
      entry.update({{"state", "failed"}, {"error", error.what()}});
    }
    // Since it ended here, it may have been run from elsewhere.
    if (submission != submitted.end() && (submission->second.is_live() || entry["state"] != "running")) {
      entry["state"] = submission->second.state_name();
      if (!submission->second.error.empty()) entry["error"] = submission->second.error;
    }
    return entry;
  }

  Reply studies(const Parts& /*parts*/) {
    const std::map<std::string, Submission> submitted = submissions_.all();
    const auto known = locations();
    std::set<std::string> ids;
    for (const auto& [id, location] : *known) ids.insert(id);
    for (const auto& [id, submission] : submitted) ids.insert(id);
    Json list = Json::array();
    for (const std::string& id : ids) list.push_back(describe(id, submitted, false));
    return json_reply({{"studies", list}});
  }

  Reply study(const Parts& parts) { return json_reply(describe(parts[0], submissions_.all(), true)); }
  Reply runs(const Parts& parts) { return json_reply({{"runs", view_of(parts[0])->at("runs")}}); }
  Reply about(const Parts& /*parts*/) { return json_reply(about_); }
  Reply devices(const Parts& /*parts*/) { return json_reply(device_state()); }
  Reply cloud(const Parts& /*parts*/) { return json_reply(cloud_state()); }

  Reply output(const Parts& parts) {
    const std::map<std::string, Submission> submitted = submissions_.all();
    if (!submitted.contains(parts[0]))
      throw Refusal(404, "that study was not submitted to this server; each run has its own log");
    return {submitted.at(parts[0]).log, kText};
  }

  // Empty until the run has written it. The folder of a run that has not begun may still hold an earlier one's.
  std::string run_file(const Parts& parts, const std::string& name) {
    const std::shared_ptr<const Json> view = view_of(parts[0]);
    for (const Json& run : view->at("runs")) {
      if (run["folder"] != parts[1] || run["seed"].dump() != parts[2]) continue;
      if (run["state"] == "pending" && run["note"].get_ref<const std::string&>().empty()) return "";
      return store_of(parts[0])->read(run["path"].get<std::string>() + "/" + name).value_or("");
    }
    throw Refusal(404, "the study has no such run; its /runs lists their folders and seeds");
  }

  Reply config(const Parts& parts) {
    const std::string text = run_file(parts, "config.json");
    if (text.empty()) throw Refusal(404, "the run has not begun");
    return {text};
  }

  Reply metrics(const Parts& parts) {
    return json_reply(
        {{"metrics", columns_of(run_file(parts, "metrics.csv"))}, {"speed", columns_of(run_file(parts, "speed.csv"))}});
  }

  Reply run_log(const Parts& parts) { return {tail_of(run_file(parts, "run.log")), kText}; }

  Reply report(const Request& request, const Parts& parts) {
    static const std::map<std::string, std::string> kTypes = {{"html", kHtml},
                                                              {"md", kText},
                                                              {"tex", kText},
                                                              {"csv", "text/csv; charset=utf-8"},
                                                              {"json", "application/json"}};
    const std::string format = request.query.contains("format") ? request.query.at("format") : "html";
    if (!kTypes.contains(format)) throw Refusal(400, "format must be html, md, tex, csv or json");
    const std::shared_ptr<Store> store = store_of(parts[0]);
    return *replies_.get(format + " " + parts[0],
                         [&] { return Reply{render_report(*store, format), kTypes.at(format)}; });
  }

  Reply setting_report(const Parts& parts) {
    if (std::optional<std::string> page = render_setting_page(*store_of(parts[0]), parts[1]))
      return {std::move(*page), kHtml};
    throw Refusal(404, "the study has no such setting; its report links to those that it has");
  }

  Reply changed(const std::string& id, int status) {
    views_.forget();
    replies_.forget();
    return json_reply(describe(id, submissions_.all(), false), status);
  }

  Reply cancel(const std::string& id) {
    if (!submissions_.all().contains(id)) store_of(id);
    submissions_.cancel(id);
    // Its worker dies a moment after it, and until then still claims its runs.
    const auto has_stopped = [&] {
      views_.forget();
      return describe(id, submissions_.all(), false)["state"] != "running";
    };
    cloud::wait_until(has_stopped, 10);
    return changed(id, 200);
  }

  StudyDirectory directory_;
  Submissions submissions_;
  Json about_;
  // A bucket is slow, and charges for each request.
  TtlCache<Locations> locations_{directory_.is_local() ? 0.25 : 60};
  TtlCache<Json> views_{directory_.is_local() ? 0.5 : 10};
  TtlCache<Reply> replies_{directory_.is_local() ? 0.5 : 5};
  TtlCache<Reply> device_replies_{3};
  TtlCache<Reply> cloud_replies_{60};
  std::vector<Route> table_ = {
      {"GET", "/", fixed(kPage, kHtml)},
      {"GET", "/dashboard.js", fixed(kScript, "text/javascript; charset=utf-8")},
      {"GET", "/elements.js", fixed(kElements, "text/javascript; charset=utf-8")},
      {"GET", "/results.js", fixed(kResults, "text/javascript; charset=utf-8")},
      {"GET", "/dashboard.css", fixed(kStyle, "text/css; charset=utf-8")},
      {"GET", "/api/v1/openapi.json", fixed(kDescription, "application/json")},
      {"GET", "/api/v1/server", shared(replies_, &Routes::about)},
      {"GET", "/api/v1/devices", shared(device_replies_, &Routes::devices)},
      {"GET", "/api/v1/cloud", shared(cloud_replies_, &Routes::cloud)},
      {"GET", "/api/v1/studies", shared(replies_, &Routes::studies)},
      {"POST", "/api/v1/studies",
       [this](const Request& request, const Parts&) {
         return changed(submissions_.submit(study_text_in(request)), 202);
       }},
      {"GET", "/api/v1/studies/{}", shared(replies_, &Routes::study)},
      {"POST", "/api/v1/studies/{}/cancel", [this](const Request&, const Parts& parts) { return cancel(parts[0]); }},
      {"GET", "/api/v1/studies/{}/log", shared(replies_, &Routes::output)},
      {"GET", "/api/v1/studies/{}/report", std::bind_front(&Routes::report, this)},
      {"GET", "/api/v1/studies/{}/settings/{}/report.html", shared(replies_, &Routes::setting_report)},
      {"GET", "/api/v1/studies/{}/runs", shared(replies_, &Routes::runs)},
      {"GET", "/api/v1/studies/{}/runs/{}/{}/config", shared(replies_, &Routes::config)},
      {"GET", "/api/v1/studies/{}/runs/{}/{}/metrics", shared(replies_, &Routes::metrics)},
      {"GET", "/api/v1/studies/{}/runs/{}/{}/log", shared(replies_, &Routes::run_log)},
  };
};

Api::Api(const StudyDirectory& directory, const Guard& guard, int tensorboard_port, bool allows_code)
    : routes_(std::make_unique<Routes>(directory, guard, tensorboard_port, allows_code)) {}

Api::~Api() = default;

Reply Api::answer(const Request& request) { return routes_->answer(request); }

}  // namespace ablate::server
