#include "ablate/tracking/event_file.h"

#include <algorithm>
#include <cstring>

#include "ablate/base/clock.h"
#include "ablate/base/protobuf.h"
#include "ablate/base/text.h"
#include "ablate/io/masked_crc.h"

namespace ablate {
namespace {

using protobuf::fixed;
using protobuf::float32;
using protobuf::float64;
using protobuf::message;
using protobuf::number;

constexpr std::string_view kNameStart = "events.out.tfevents.";
constexpr std::string_view kNameEnd = ".ablate";
constexpr int kOpeningRecords = 3;

// The fields of TensorBoard's Event.
enum EventField : uint8_t { kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5, kSessionLog = 7 };

std::string with_checksum(std::string_view bytes) { return std::string(bytes) + fixed(masked_crc(bytes)); }

// An Event in a TFRecord's frame.
std::string record_of(int64_t step, const std::string& content) {
  const std::string event = float64(kWallTime, unix_seconds()) + number(kStep, step) + content;
  return with_checksum(fixed<uint64_t>(event.size())) + with_checksum(event);
}

struct Record {
  std::string_view bytes;
  int64_t step = 0;
};

// The first record of `bytes`, as record_of wrote it; nothing when it is cut short or damaged.
std::optional<Record> first_record(std::string_view bytes) {
  constexpr size_t kHead = 12;
  constexpr size_t kFrame = kHead + 4;
  constexpr size_t kStepStart = 10;
  if (bytes.size() < kFrame || !bytes.starts_with(with_checksum(bytes.substr(0, 8)))) return std::nullopt;
  uint64_t size = 0;
  std::memcpy(&size, bytes.data(), sizeof(size));
  const std::string_view event = bytes.substr(kHead, size);
  if (size <= kStepStart || size > bytes.size() - kFrame || !bytes.substr(kHead).starts_with(with_checksum(event)))
    return std::nullopt;
  uint64_t step = 0;
  unsigned shift = 0;
  for (const unsigned char byte : event.substr(kStepStart, 10)) {
    step |= uint64_t{byte & 0x7fU} << shift;
    shift += 7;
    if (byte < 0x80) break;
  }
  return Record{bytes.substr(0, kFrame + size), static_cast<int64_t>(step)};
}

// A Summary.Value that holds a SessionStartInfo for the hparams plugin.
std::string hyperparameters_of(const RunDescription& run) {
  std::string session;
  for (const auto& [name, value] : run.hyperparameters) {
    std::string typed;
    if (const auto* real = std::get_if<double>(&value)) typed = float64(2, *real);
    if (const auto* text = std::get_if<std::string>(&value)) typed = message(3, *text);
    if (const auto* flag = std::get_if<bool>(&value)) typed = number(4, *flag ? 1 : 0);
    session += message(1, message(1, name) + message(2, typed));
  }
  session += message(4, run.group) + float64(5, unix_seconds());
  const std::string plugin = message(1, "hparams") + message(2, message(3, session));
  const std::string scalar_zero = number(1, 1) + message(2, "") + float32(5, 0);  // a TensorProto, which must be there
  return message(1,
                 message(1, "_hparams_/session_start_info") + message(8, scalar_zero) + message(9, message(1, plugin)));
}

// A HistogramProto, whose bins are known by their right edges.
std::string encoded(const Histogram& histogram) {
  std::string edges;
  std::string counts;
  for (size_t bin = 0; bin < histogram.bins.size(); ++bin) {
    edges += fixed(histogram.left_edge(bin + 1));
    counts += fixed(histogram.bins[bin]);
  }
  return float64(1, histogram.least) + float64(2, histogram.greatest) + float64(3, histogram.count) +
         float64(4, histogram.sum) + float64(5, histogram.sum_of_squares) + message(6, edges) + message(7, counts);
}

// The numbers in the names of our files there, which order them.
std::vector<int64_t> files_in(const Store& store, const std::string& folder) {
  const std::string start = key_under(folder, std::string(kNameStart));
  std::vector<int64_t> numbers;
  for (const std::string& key : store.list(folder)) {
    if (!key.starts_with(start) || !key.ends_with(kNameEnd)) continue;
    const auto found = parse_integer(key.substr(start.size(), key.size() - start.size() - kNameEnd.size()));
    if (found) numbers.push_back(*found);
  }
  std::ranges::sort(numbers);
  return numbers;
}

std::string key_of(const std::string& folder, int64_t file) {
  return key_under(folder, strf("{}{}{}", kNameStart, file, kNameEnd));
}

// Under a later name, since a TensorBoard that is running reads no part of a file twice. The earlier ones are emptied,
// since it would stop at one that is gone.
std::unique_ptr<Journal> replace_files(Store& store, const std::string& folder, const std::vector<int64_t>& earlier,
                                       const std::string& content) {
  const int64_t file = std::max(static_cast<int64_t>(unix_seconds()), earlier.empty() ? 0 : earlier.back() + 1);
  if (!earlier.empty()) store.write(key_of(folder, file), content);
  for (const int64_t old : earlier) store.write(key_of(folder, old), "");
  return std::make_unique<Journal>(store, key_of(folder, file), content);
}

}  // namespace

EventFile::EventFile(Store& store, const std::string& folder, const RunDescription& run, int64_t first_step)
    // The session's start tells a running TensorBoard to forget what it has read of the run.
    : start_(record_of(0, message(kFileVersion, "brain.Event:2")) + record_of(0, message(kSessionLog, number(1, 1))) +
             record_of(0, message(kSummary, hyperparameters_of(run)))) {
  const std::vector<int64_t> earlier = files_in(store, folder);
  if (!earlier.empty()) keep_events(store.read(key_of(folder, earlier.back())).value_or(""), first_step);
  journals_.push_back(replace_files(store, folder, earlier, start_));
}

void EventFile::keep_events(std::string_view earlier, int64_t first_step) {
  for (int64_t index = 0; const auto record = first_record(earlier); ++index) {
    earlier.remove_prefix(record->bytes.size());
    if (index < kOpeningRecords || record->step >= first_step) continue;
    start_ += record->bytes;
    kept_step_ = std::max(kept_step_, record->step);
  }
}

const Journal& EventFile::copy_to(Store& store, const std::string& folder) {
  return *journals_.emplace_back(replace_files(store, folder, files_in(store, folder), start_));
}

void EventFile::append(int64_t step, const std::string& values) {
  if (values.empty()) return;
  const std::string record = record_of(step, message(kSummary, values));
  for (const auto& journal : journals_) journal->append(record);
}

void EventFile::add(int64_t step, const Scalars& scalars) {
  std::string values;
  for (const auto& [tag, value] : scalars)
    values += message(1, message(1, tag) + float32(2, static_cast<float>(value)));
  append(step, values);
}

void EventFile::add(int64_t step, const Histograms& histograms) {
  std::string values;
  for (const auto& [tag, histogram] : histograms)
    values += message(1, message(1, tag) + message(5, encoded(histogram)));
  append(step, values);
}

void EventFile::refresh() {
  for (const auto& journal : journals_) journal->refresh();
}

void EventFile::flush() {
  for (const auto& journal : journals_) journal->flush();
}

}  // namespace ablate
