#include "ablate/cloud/launch/search.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "ablate/base/log.h"
#include "ablate/report/text_table.h"

namespace ablate::cloud {
namespace {

class ZoneSearch {
 public:
  ZoneSearch(const Session& session, const Search& search, const std::function<Tpu(const Source&)>& request)
      : session_(session), search_(search), request_(request) {}

  // Nothing when a queue granted a TPU that was preempted at once: there is capacity again, so it is worth a new round.
  std::optional<Tpu> run() {
    std::vector<TpuApi> apis = apis_for({.type = search_.type, .api = search_.api});
    if (search_.latest) std::ranges::stable_partition(apis, [&](TpuApi api) { return api == search_.latest->api; });
    for (const TpuApi api : apis) {
      for (const std::string& zone : zones_of(api, api == apis.front())) {
        if (auto tpu = ask({zone, api})) return tpu;
      }
    }
    for (const Source& queue : queues()) {
      if (auto tpu = ask(queue)) return tpu;
      if (refusals_.back().error.failure == Failure::kPreempted) return std::nullopt;
    }
    give_up();
  }

 private:
  struct Refusal {
    Source source;
    CloudError error;
  };

  std::vector<std::string> zones_of(TpuApi api, bool is_first) {
    std::vector<std::string> offering;
    try {
      offering = zones_offering(session_, search_.type, api, search_.near);
    } catch (const CloudError& error) {
      // Many a project has only ever used one of the APIs.
      if (!error.is_refusal() && (is_first || error.failure != Failure::kApiDisabled)) throw;
      refusals_.push_back({{"all", api}, error});
      return {};
    }
    const std::vector<std::string> places = session_.settings.allowed_places();
    for (const std::string& place : places.empty() ? std::vector<std::string>{"all"} : places) {
      const auto is_there = [&](const std::string& zone) {
        return places.empty() || zone == place || region_of(zone) == place;
      };
      if (std::ranges::none_of(offering, is_there))
        refusals_.push_back({{place, api}, {Failure::kZone, "", "it does not offer this project that type"}});
    }
    const auto is_barred = [&](const std::string& zone) { return !session_.settings.allows(zone); };
    std::ranges::copy_if(offering, std::inserter(elsewhere_, elsewhere_.end()), is_barred);
    std::erase_if(offering, is_barred);
    if (search_.latest)
      std::ranges::stable_partition(offering, [&](auto& zone) { return zone == search_.latest->zone; });
    return offering;
  }

  std::optional<Tpu> ask(const Source& source) {
    try {
      return request_(source);
    } catch (const CloudError& error) {
      if (!error.is_refusal()) throw;
      log_info("{} refuses in {}: {}", title_of(source), source.zone, error.reason);
      refusals_.push_back({source, error});
      return std::nullopt;
    }
  }

  // Those of sold-out zones first. Compute Engine's queue has a quota of its own.
  std::vector<Source> queues() const {
    std::vector<Source> sold_out;
    std::vector<Source> others;
    for (const auto& [source, error] : refusals_) {
      if (search_.type == kControllerType || !has_queue(source.api, search_.spot)) continue;
      const Source queue = {source.zone, source.api, true};
      if (error.is_shortage()) sold_out.push_back(queue);
      if (error.failure == Failure::kQuota && source.api == TpuApi::kCompute) others.push_back(queue);
    }
    sold_out.insert(sold_out.end(), others.begin(), others.end());
    return sold_out;
  }

  static std::string title_of(const Source& source) {
    return (source.queued ? "the queue of " : "") + api_title(source.api);
  }

  [[noreturn]] void give_up() const {
    constexpr int64_t kUnwrapped = 1000;
    TextTable table({{"zone"}, {"asked"}, {"reason"}});
    std::set<Failure> kinds;
    for (const auto& [source, error] : refusals_) {
      table.add_row({source.zone, title_of(source), error.reason});
      kinds.insert(error.failure);
    }
    std::string text =
        strf("no zone lets this project have a {}:\n{}", search_.type, table.terminal(false, kUnwrapped));
    std::set<std::string> advice;
    for (const Failure kind : kinds) {
      if (kind > Failure::kReservation && advice.insert(advice_on(kind)).second) text += strf("{}.\n", advice_on(kind));
    }
    const std::vector<std::string> places = session_.settings.allowed_places();
    if (!places.empty()) text += strf("TPU_ZONES keeps the search to {}; --zones widens it.", join(places));
    if (!elsewhere_.empty() && search_.type != kControllerType)
      text += strf(" These offer it too: {}.", join({elsewhere_.begin(), elsewhere_.end()}));
    const auto any = [&](auto is_such) { return std::ranges::any_of(refusals_, is_such, &Refusal::error); };
    throw CloudError(any(&CloudError::is_shortage)        ? Failure::kCapacity
                     : any(&CloudError::is_lack_of_quota) ? Failure::kQuota
                                                          : Failure::kZone,
                     std::string(trim(text)));
  }

  const Session& session_;
  const Search& search_;
  const std::function<Tpu(const Source&)>& request_;
  std::vector<Refusal> refusals_;
  std::set<std::string> elsewhere_;  // zones that offer the type, and that TPU_ZONES bars
};

}  // namespace

Tpu search_zones(const Session& session, const Search& search, const std::function<Tpu(const Source&)>& request) {
  for (;;) {
    if (auto tpu = ZoneSearch(session, search, request).run()) return *tpu;
  }
}

}  // namespace ablate::cloud
