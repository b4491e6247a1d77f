#include "ablate/cloud/launch/study_bundle.h"

#include <algorithm>
#include <set>

#include "ablate/base/hash.h"
#include "ablate/base/log.h"
#include "ablate/cloud/launch/script_bundle.h"
#include "ablate/io/bucket/transfer.h"
#include "ablate/io/inner_path.h"
#include "ablate/io/inputs.h"
#include "ablate/io/store_keys.h"
#include "ablate/study/design/parts.h"
#include "ablate/study/design/settings.h"
#include "ablate/study/outline.h"
#include "ablate/study/outputs.h"
#include "ablate/study/plan/placement.h"
#include "ablate/study/run_folder.h"

namespace ablate::cloud {
namespace {

std::string as_reached(const fs::path& path) { return fs::absolute(path).lexically_normal().relative_path(); }

void add_to_digest(Sha256& hash, const Study& study, const fs::path& file) {
  for (const Study& part : study.parts) add_to_digest(hash, part, file);
  hash.field(read_file(file));
  if (study.runs_command()) return;
  for (const Variant& variant : study.variants) {
    hash.field(variant.data->digest + variant.blocks_digest);
    if (variant.stage) {
      add_to_digest(hash, *variant.stage, variant.stage->file.path);
    } else {
      hash.field(variant.source_digest);
    }
  }
  for (const StudyEvaluation& entry : study.evaluations) hash.field(join(entry.listing.digests));
}

using Folders = std::map<std::string, BucketAddress>;

// Each folder on this machine, with the one that the hosts use in its place.
void list_folders(const Study& study, const BucketAddress& folder, Folders& folders) {
  if (!BucketAddress::is_one(study.out)) folders.emplace(study.out, folder);
  for (const Study* leaf : leaves_of(study)) {
    for (const Variant& variant : leaf->variants) {
      if (!variant.stage) continue;
      const Study& stage = *variant.whole_stage;
      list_folders(stage,
                   BucketAddress::is_one(stage.out) ? BucketAddress::parse(stage.out)
                                                    : folder / "stages" / folder_name(stage.file.name),
                   folders);
    }
  }
}

Folders folders_of(const Study& study, const BucketAddress& folder) {
  Folders folders;
  list_folders(study, folder, folders);
  return folders;
}

// These say that the rest is whole, so they travel last.
bool is_seal(const std::string& key) { return key == "study.json" || key == run_folder_of(key) + "/result.json"; }

void send_folder(const std::string& here, const BucketAddress& there) {
  const auto ours = open_store(here);
  const auto theirs = open_store(there.str());
  // Also those that the study no longer has, whose runs a renamed setting takes over.
  std::set<std::string> settings;
  for (const std::string& key : ours->list(kSettingsArea)) settings.insert(without_slash(setting_folder_of(key)));
  settings.erase("");
  for (const std::string& setting : settings) send_folder(ours->describe(setting), there / setting);
  std::vector<std::string> files;
  std::vector<std::string> seals;
  std::map<std::string, bool> is_wanted;
  for (const std::string& key : ours->list("")) {
    const std::string run = run_folder_of(key);
    if (!is_wanted.contains(run)) {
      const std::string held = run.empty() ? "" : stored_hash(*theirs, run);
      is_wanted[run] = !run.empty() && ours->exists(run + "/result.json") && !theirs->exists(run + "/result.json") &&
                       (held.empty() || held == stored_hash(*ours, run));
    }
    if (is_wanted[run] || (key == "study.json" && !theirs->exists(key))) (is_seal(key) ? seals : files).push_back(key);
  }
  if (seals.empty()) return;
  log_info("copying what is done in {} to {}", here, there.str());
  bucket::upload(here, files, there);
  bucket::upload(here, seals, there);
}

// The bucket also keeps the runs of variants that the study has dropped, or that a namesake has.
bool is_listed(const std::string& run, const Manifest& manifest) {
  return std::ranges::any_of(manifest.outline.variants, [&](const VariantOutcome& variant) {
    const auto is_it = [&](const RunOutcome& each) { return run_folder(variant.name, each.seed) == run; };
    return run.starts_with(strf("tuning/{}/", folder_name(variant.name))) || std::ranges::any_of(variant.runs, is_it);
  });
}

void fetch_folder(const BucketAddress& there, const std::string& here) {
  const auto ours = open_store(here);
  const auto theirs = open_store(there.str());
  const std::optional<Manifest> manifest = read_manifest(*theirs);
  if (!manifest) return;
  for (const Manifest& setting : manifest->settings) {
    const std::string folder = setting_folder(setting.outline.setting);
    fetch_folder(there / folder, ours->describe(folder));
  }
  std::map<std::string, bucket::Object> objects;
  std::map<std::string, std::string> hashes;
  Outputs outputs;
  for (const bucket::Object& object : bucket::files_in(there)) {
    const std::string key = bucket::path_below(there, object);
    const std::string run = run_folder_of(key);
    const std::string area = key.substr(0, key.find('/'));
    if (area.starts_with('.') || area == "stages" || area == "hosts" || area == "superseded" || area == kSettingsArea)
      continue;
    if (is_output(key)) {
      outputs[key] = theirs->read(key).value_or("");
      continue;
    }
    if (!run.empty() && !is_listed(run, *manifest)) continue;
    if (!run.empty() && !hashes.contains(run)) hashes[run] = stored_hash(*theirs, run);
    objects[key] = object;
  }
  std::erase_if(hashes, [](const auto& entry) { return entry.second.empty(); });
  arrange_runs(*ours, hashes);
  std::vector<bucket::Object> files;
  std::vector<bucket::Object> seals;
  for (const auto& [key, object] : objects) {
    const std::string run = run_folder_of(key);
    if (!run.empty() && !hashes.contains(run)) continue;
    // Of an unfinished run, only what `status` shows; and not over a run that has come further here.
    if (!run.empty() && !objects.contains(run + "/result.json") &&
        (key.starts_with(run + "/checkpoints/") || key.starts_with(run + "/out/") ||
         ours->exists(run + "/result.json") || !ours->list(run + "/checkpoints").empty() ||
         !ours->list(run + "/out").empty())) {
      continue;
    }
    (is_seal(key) ? seals : files).push_back(object);
  }
  write_outputs(*ours, outputs, [](const std::string& /*key*/) { return false; });
  bucket::download(there, files, here);
  bucket::download(there, seals, here);
  for (const auto& [run, hash] : hashes) {
    if (objects.contains(run + "/result.json") && !objects.contains(run + "/status.json"))
      ours->remove(run + "/status.json");
  }
}

bool lists_same_runs(const Manifest& a, const Manifest& b) {
  return a.outline.setting == b.outline.setting && a.hashes == b.hashes && a.evaluations == b.evaluations &&
         std::ranges::equal(a.outline.variants, b.outline.variants, {}, &VariantOutcome::name, &VariantOutcome::name) &&
         std::ranges::equal(a.settings, b.settings, lists_same_runs);
}

}  // namespace

StudyBundle::StudyBundle(const StudyRequest& request) {
  const InputRecord inputs;
  study = load_study(request);
  uses_hub = inputs.uses_hub;
  job_spec = {.name = study.file.name,
              .study = as_reached(request.place()),
              .sets = request.sets,
              .home = input_home().empty() ? "" : as_reached(input_home()),
              .spans_hosts = spans_hosts(study)};
  Sha256 hash;
  if (study.runs_command()) hash.field(bundle_script(study, job_spec));
  for (const fs::path& file : inputs.files) {
    const std::string name = as_reached(file);
    job_spec.files[name] = fs::canonical(name == job_spec.study ? request.path : file).relative_path();
  }
  for (const auto& [key, file] : inputs.traced)
    job_spec.files[key_under(kTracedInputs, key)] = fs::canonical(file).relative_path();
  add_to_digest(hash, study, request.path);
  for (const std::string& set : request.sets) hash.field(set);
  digest = hash.hex();
}

BucketAddress folder_in_bucket(const Study& study, const std::string& bucket) {
  if (BucketAddress::is_one(study.out)) return BucketAddress::parse(study.out);
  const fs::path folder = fs::absolute(study.out).lexically_normal();
  const std::string relative = (folder.lexically_relative(fs::current_path()) / "").parent_path();
  const bool is_inside = relative != "." && is_inner_path(relative);
  return BucketAddress::parse(strf("gs://{}/{}", bucket, is_inside ? relative : as_reached(folder)));
}

void send_inputs(const JobSpec& job_spec, const Records& records) {
  std::set<std::string> paths;
  for (const auto& [name, path] : job_spec.files) paths.insert(path);
  log_info("the study and its data: {}", bucket::upload("/", {paths.begin(), paths.end()}, records.inputs()).summary());
}

void fetch_inputs(const JobSpec& job_spec, const Records& records, const fs::path& root) {
  const fs::path originals = root.string() + "-originals";
  bucket::download(records.inputs(), bucket::files_in(records.inputs()), originals);
  // A file that the client no longer has must not stay in a folder of data.
  fs::remove_all(root);
  for (const auto& [name, path] : job_spec.files) {
    if (!is_inner_path(name) || !is_inner_path(path)) fail("the job names a file outside its folder: {}", name);
    fs::create_directories((root / name).parent_path());
    fs::create_hard_link(originals / path, root / name);
  }
  fs::create_directories(root / job_spec.home);
  fs::create_directory_symlink(root / job_spec.home, root / "~");
}

void send_runs(const Study& study, const BucketAddress& folder) {
  for (const auto& [here, there] : folders_of(study, folder)) send_folder(here, there);
}

bool holds_this_version(StudyRequest request, const BucketAddress& folder) {
  const auto store = open_store(request.out = folder.str());
  const std::optional<Manifest> stored = read_manifest(*store);
  if (!stored) return false;
  return lists_same_runs(*stored, outline_of(load_study(request), *store));
}

void bring_home(const Study& study, const BucketAddress& folder) {
  for (const auto& [here, there] : folders_of(study, folder)) fetch_folder(there, here);
}

}  // namespace ablate::cloud
