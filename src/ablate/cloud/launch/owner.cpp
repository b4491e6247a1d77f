#include "ablate/cloud/launch/owner.h"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "ablate/base/log.h"
#include "ablate/cloud/launch/records.h"
#include "ablate/cloud/project/accounts.h"
#include "ablate/cloud/rest.h"
#include "ablate/io/bucket/client.h"
#include "ablate/report/format.h"

namespace ablate::cloud {
namespace {

constexpr int kOwnerFormat = 1;

BucketAddress signature_of(const BucketAddress& folder) { return folder / Records::kFolder / "owner.json"; }

std::optional<Owner> owner_of(const BucketAddress& folder) {
  const std::optional<bucket::Content> content = bucket::read(signature_of(folder));
  if (!content) return std::nullopt;
  const Json record = parse_record(content->bytes, signature_of(folder).str(), kOwnerFormat);
  return Owner{text_at(record, "/address"), text_at(record, "/login")};
}

OwnedFolder unsigned_folder(const Session& session, const BucketAddress& usual, const BucketAddress& spare,
                            const std::function<bool()>& is_familiar) {
  if (!bucket::find(usual / "study.json") && !bucket::find(usual / Records::kFolder / "account.json")) return {usual};
  if (is_familiar()) return {usual, false};
  const std::string doubt = strf("{} holds a study, and does not say whose", usual.str());
  if (!session.confirm || session.is_dry_run() || ::isatty(STDIN_FILENO) != 1) {
    log_warning("{}; it is used as yours. If it is someone else's, stop this command and pass another --out", doubt);
    return {usual, false};
  }
  try {
    session.ask(strf("{}. Is it yours? If not, your study goes to {}", doubt, spare.str()));
    return {usual};
  } catch (const InputError&) {
    throw;  // no answer
  } catch (const Error&) {
    return {spare};
  }
}

}  // namespace

Owner Owner::here() { return {signed_in_person().value_or(""), environment("USER").value_or("")}; }

bool Owner::is(const Owner& other) const {
  return address.empty() || other.address.empty() ? login == other.login : address == other.address;
}

OwnedFolder own_folder(const Session& session, const BucketAddress& usual, const Owner& me,
                       const std::function<bool()>& is_familiar) {
  const std::optional<Owner> first = owner_of(usual);
  if (first && first->is(me)) return {usual};
  // Ours stays ours after the first owner has deleted theirs.
  for (int number = 2;; ++number) {
    BucketAddress folder = BucketAddress{usual.bucket, strf("namesakes/{}", number)} / usual.name;
    const std::optional<Owner> owner = owner_of(folder);
    if (!owner && !first) return unsigned_folder(session, usual, folder, is_familiar);
    if (owner && !owner->is(me)) continue;
    if (first) {
      log_info("{0} belongs to {1}, so your study is in {2}; to share theirs, pass --out {0}", usual.str(),
               first->name().empty() ? "someone else" : printable(first->name()), folder.str());
    }
    return {folder};
  }
}

void sign_folder(const BucketAddress& folder, const Owner& me) {
  std::optional<Owner> owner = owner_of(folder);
  if (!owner) {
    const Json record = {{"format", kOwnerFormat}, {"address", me.address}, {"login", me.login}};
    owner = bucket::write_if(signature_of(folder), pretty_json(record), 0) ? me : owner_of(folder);
  }
  if (!owner || !owner->is(me)) fail("someone else has just taken {}; run the same command again", folder.str());
}

}  // namespace ablate::cloud
