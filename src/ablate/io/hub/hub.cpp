#include "ablate/io/hub/hub.h"

#include <atomic>
#include <utility>

#include "ablate/base/log.h"
#include "ablate/io/bucket/model_files.h"
#include "ablate/io/http.h"
#include "ablate/io/hub/cache.h"
#include "ablate/io/hub/settings.h"
#include "ablate/io/inner_path.h"
#include "ablate/io/inputs.h"

namespace ablate {
namespace {

constexpr const char* kConfig = "config.json";
constexpr const char* kCommitHeader = "x-repo-commit";

void check_filename(const std::string& model, const std::string& filename) {
  if (!is_inner_path(filename)) {
    reject("{}: the file name '{}' points outside the model's folder; fix the index that gives it", model, filename);
  }
}

class FolderFiles final : public ModelFiles {
 public:
  explicit FolderFiles(fs::path folder) : folder_(std::move(folder)) {}

  std::string name() const override { return folder_.string(); }
  std::string commit() const override { return ""; }
  fs::path folder() const override { return folder_; }

  std::optional<fs::path> file(const std::string& filename) const override {
    if (!has(filename)) return std::nullopt;
    note_input(folder_ / filename);
    return folder_ / filename;
  }

  bool has(const std::string& filename) const override {
    check_filename(name(), filename);
    const fs::path path = folder_ / filename;
    if (fs::is_symlink(path) && !fs::exists(path)) {
      reject("{}: this link points to nothing; copy the model again with 'cp -rL'", path.string());
    }
    return fs::is_regular_file(path);
  }

  std::vector<std::string> subfolders() const override {
    std::vector<std::string> names;
    std::error_code unreadable;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_, unreadable)) {
      if (entry.is_directory(unreadable)) names.push_back(entry.path().filename());
    }
    return names;
  }

 private:
  std::string advice_on_missing_file() const override { return "name a folder that save_pretrained or ablate wrote"; }

  fs::path folder_;
};

std::string checksum_in(const HttpResponse& response) {
  std::string tag = response.header(response.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
  if (tag.starts_with("W/")) tag.erase(0, 2);
  std::erase(tag, '"');
  return tag;
}

// The hub answers for a large file with a redirect to its storage.
bool is_found(const HttpResponse& response) { return response.status >= 200 && response.status < 400; }

// False when access is denied, the model has been deleted, or a network's login page answers in the hub's place.
bool is_about_file(const HttpResponse& response, const std::string& filename) {
  if (response.status != 404) return is_found(response) && response.headers.contains(kCommitHeader);
  const std::string code = response.header("x-error-code");
  return code.empty() ? filename != kConfig : code != "RepoNotFound";
}

class HubFiles final : public ModelFiles {
 public:
  HubFiles(std::string name, std::string revision)
      : name_(std::move(name)), revision_(std::move(revision)), cache_(settings_.cache, "models", name_) {
    const std::optional<std::string> cached = cache_.commit_of(revision_);
    if (!cached && settings_.offline) {
      reject("{}: revision '{}' is not in {}, and HF_HUB_OFFLINE is set; unset it to download the model", name_,
             revision_, settings_.cache.string());
    }
    commit_ = cached.value_or("");
    contact_ = settings_.offline ? Contact::kNever : cached ? Contact::kOptional : Contact::kNeeded;
    if (settings_.offline || commit_ == revision_) return;
    if (const auto response = look_up(revision_, kConfig)) {
      if (!is_found(*response)) explain_refusal(*response);
      commit_ = response->header(kCommitHeader);
      if (!is_commit(commit_) || (is_commit(revision_) && commit_ != revision_)) fail_on_answer("commit");
      // The ref moves only once the new snapshot exists, or huggingface_hub would call the cache corrupt.
      if (!fs::exists(folder() / kConfig)) fetch(kConfig, *response);
      cache_.note_commit(revision_, commit_);
    }
  }

  std::string name() const override { return name_; }
  std::string commit() const override { return commit_; }
  fs::path folder() const override { return cache_.snapshot(commit_); }

  std::optional<fs::path> file(const std::string& filename) const override {
    if (!is_cached(filename)) {
      const std::optional<HttpResponse> response = locate(filename);
      if (!response) return std::nullopt;
      fetch(filename, *response);
    }
    return folder() / filename;
  }

  bool has(const std::string& filename) const override { return is_cached(filename) || locate(filename); }

 private:
  // With a cached copy the hub is optional, until it has answered once. After that a failure is an error, because
  // taking it to mean "no such file" would load another model than the last run did.
  enum class Contact : uint8_t { kNever, kOptional, kNeeded };

  bool is_cached(const std::string& filename) const {
    check_filename(name_, filename);
    return fs::is_regular_file(folder() / filename);
  }

  HttpRequest request_for(const std::string& revision, const std::string& filename, int64_t patience) const {
    return {
        .url = strf("{}/{}/resolve/{}/{}", settings_.endpoint, name_, url_encode(revision), url_encode(filename, "/")),
        .token = settings_.token,
        .patience = patience};
  }

  // The hub's answer about a file, or nothing when we must make do with the cache.
  std::optional<HttpResponse> look_up(const std::string& revision, const std::string& filename) const {
    const Contact contact = contact_;
    if (contact == Contact::kNever) return std::nullopt;
    HttpRequest request = request_for(revision, filename, settings_.lookup_patience);
    request.final_header = kCommitHeader;
    HttpResponse response;
    std::string obstacle;
    try {
      if (contact == Contact::kOptional) {
        request.patience = settings_.quick_patience();
        response = http_send(request);
      } else {
        with_retries([&] { response = http_send(request); });
      }
      if (!is_about_file(response, filename)) obstacle = strf("the hub does not offer it (status {})", response.status);
    } catch (const NetworkError& error) {
      if (contact == Contact::kNeeded) {
        fail("{}: cannot reach the hub: {}; check the network and HF_ENDPOINT, or name a local folder", name_,
             error.what());
      }
      obstacle = error.what();
    }
    if (contact == Contact::kOptional && !obstacle.empty()) {
      log_warning("{}: {}; using the cached copy, commit {}", name_, obstacle, commit_);
      contact_ = Contact::kNever;
      return std::nullopt;
    }
    contact_ = Contact::kNeeded;
    return response;
  }

  // The hub's answer about a file that is not cached, or nothing when there is no such file to be had.
  std::optional<HttpResponse> locate(const std::string& filename) const {
    if (cache_.is_absent(commit_, filename, contact_ != Contact::kNever)) return std::nullopt;
    std::optional<HttpResponse> response = look_up(commit_, filename);
    if (!response) {
      if (!cache_.is_absent(commit_, filename, false)) {
        log_warning("{}: {} is not cached, and without the hub it counts as absent", name_, filename);
      }
      return std::nullopt;
    }
    if (is_found(*response)) return response;
    const std::string code = response->header("x-error-code");
    if (response->status != 404 || !(code.empty() || code == "EntryNotFound")) explain_refusal(*response);
    cache_.note_absent(commit_, filename, response->header(kCommitHeader) == commit_);
    return std::nullopt;
  }

  void fetch(const std::string& filename, const HttpResponse& response) const {
    if (response.header(kCommitHeader) != commit_) fail_on_answer("commit");
    Download source{.request = request_for(commit_, filename, settings_.download_patience),
                    .label = name_ + "/" + filename,
                    .size = parse_integer(response.header("x-linked-size")),
                    .checksum = checksum_in(response)};
    if (!source.size && response.ok()) source.size = parse_integer(response.header("content-length"));
    if (!is_checksum(source.checksum)) fail_on_answer("checksum");
    cache_.fetch(commit_, filename, source);
  }

  [[noreturn]] void fail_on_answer(std::string_view lacking) const {
    fail("{}: {} answered without the right {}, unlike a Hugging Face hub; check HF_ENDPOINT and any proxy", name_,
         *origin_of(settings_.endpoint), lacking);
  }

  [[noreturn]] void explain_refusal(const HttpResponse& response) const {
    const std::string code = response.header("x-error-code");
    const std::string token_advice = settings_.token_advice();
    if (code == "GatedRepo") {
      reject("{}: this model is gated; accept its terms at {}/{}, and {}", name_, *origin_of(settings_.endpoint), name_,
             token_advice);
    }
    if (code == "RevisionNotFound") {
      reject("{}: the hub has no revision '{}'; name a branch, tag or commit of this model", name_, revision_);
    }
    if (code == "EntryNotFound") {
      reject("{}: there is no {}; name a whole Transformers model, and merge an adapter into its model first", name_,
             kConfig);
    }
    if (response.status == 401 || response.status == 403 || response.status == 404) {
      reject(
          "{}: there is no such folder, and the hub offers no such model{} (HTTP status {}); check the name, and if "
          "the model is private or gated, {}",
          name_, revision_ == "main" ? "" : strf(" at revision '{}'", revision_), response.status, token_advice);
    }
    fail("{}: the hub answered with HTTP status {}; check HF_ENDPOINT and any proxy", name_, response.status);
  }

  std::string advice_on_missing_file() const override {
    return contact_ == Contact::kNever ? "it is not cached, so run again with the hub in reach and HF_HUB_OFFLINE unset"
                                       : "choose a model or revision that has it";
  }

  HubSettings settings_ = HubSettings::from_environment();
  std::string name_;
  std::string revision_;
  HubCache cache_;
  std::string commit_;
  mutable std::atomic<Contact> contact_;
};

}  // namespace

fs::path ModelFiles::require(const std::string& filename) const {
  const std::optional<fs::path> path = file(filename);
  if (!path) reject("{}: there is no {}; {}", name(), filename, advice_on_missing_file());
  return *path;
}

std::shared_ptr<ModelFiles> open_model_files(const std::string& name_or_folder, const std::string& revision,
                                             const fs::path& base_dir) {
  if (name_or_folder.empty()) reject("the model's name is empty; give a folder or a name like openai-community/gpt2");
  if (BucketAddress::is_one(name_or_folder)) {
    if (!revision.empty()) reject("{}: a bucket has no revisions; drop the revision '{}'", name_or_folder, revision);
    return bucket::model_files_at(BucketAddress::parse(name_or_folder));
  }
  const fs::path folder = input_path(base_dir, name_or_folder);
  std::error_code absent;
  if (fs::is_directory(folder, absent)) {
    if (!revision.empty()) {
      reject("{}: a folder has no revisions; drop the revision '{}', or name a model on the hub", folder.string(),
             revision);
    }
    return std::make_shared<FolderFiles>(folder);
  }
  if (fs::exists(folder, absent)) reject("{}: this is a file; name the folder that holds the model", folder.string());
  if (!is_hub_name(name_or_folder)) {
    reject("{}: there is no such folder; give a model's folder, or a hub name like openai-community/gpt2",
           origin_of(name_or_folder) ? name_or_folder : folder.string());
  }
  if (!revision.empty() && !is_inner_path(revision)) {
    reject("{}: '{}' is not a revision; name a branch, tag or commit", name_or_folder, revision);
  }
  note_hub_input();
  return std::make_shared<HubFiles>(name_or_folder, revision.empty() ? "main" : revision);
}

}  // namespace ablate
