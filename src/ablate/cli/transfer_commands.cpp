#include <nlohmann/json.hpp>

#include "ablate/base/json.h"
#include "ablate/base/log.h"
#include "ablate/cli/command.h"
#include "ablate/io/hub/data_sets.h"
#include "ablate/report/format.h"
#include "ablate/report/text_table.h"

namespace ablate {
namespace {

struct TransferFlags {
  DataSetRequest request{.folder = "data"};
  bool json = false;
  bool yes = false;
};

std::string size_of(int64_t bytes) { return human_bytes(static_cast<double>(bytes)); }

// Returns how many there were.
int64_t print_objects(const std::vector<StoredDataSet>& sets, bool json) {
  int64_t count = 0;
  for (const StoredDataSet& each : sets) {
    if (each.objects.empty()) log_info("{} holds nothing", printable(each.address.str()));
    for (const bucket::Object& object : each.objects) {
      const std::string address = object.address.str();
      print(json ? compact_json({{"dataset", each.set.name},
                                 {"address", address},
                                 {"bytes", object.size},
                                 {"crc32c", object.checksum}}) +
                       "\n"
                 : strf("{:>9}  {}\n", size_of(object.size), printable(address)));
      ++count;
    }
  }
  return count;
}

void count(const TransferFlags& flags) {
  TextTable table({{"data set"}, {"files", Align::kRight}, {"size", Align::kRight}});
  Json entries = Json::array();
  int64_t files = 0;
  int64_t bytes = 0;
  for (const StoredDataSet& each : DataSets(flags.request).stored()) {
    table.add_row({each.address.str(), std::to_string(each.objects.size()), size_of(each.bytes())});
    entries.push_back({{"name", each.set.name},
                       {"address", each.address.str()},
                       {"files", each.objects.size()},
                       {"bytes", each.bytes()}});
    files += std::ssize(each.objects);
    bytes += each.bytes();
  }
  table.add_row({"total", std::to_string(files), size_of(bytes)});
  print(flags.json ? pretty_json({{"datasets", entries}, {"files", files}, {"bytes", bytes}}) : table.terminal());
}

void clean(const TransferFlags& flags) {
  const std::vector<StoredDataSet> sets = DataSets(flags.request).to_clean();
  const int64_t objects = print_objects(sets, false);
  if (objects == 0) return;
  if (!flags.yes) confirm(objects == 1 ? "Delete this object?" : strf("Delete these {} objects?", objects));
  DataSets::delete_objects(sets);
}

TransferFlags& add_flags(const Command& command, const std::function<void(const TransferFlags&)>& work,
                         bool on_bucket) {
  TransferFlags& flags = command.action<TransferFlags>(work);
  command.arguments("NAME", flags.request.datasets, "the same as --datasets");
  command.option("--datasets", flags.request.datasets,
                 "names, with commas; by default each DATASET_<KEY>_NAME of .env");
  command.option("--output-dir", flags.request.folder, "the folder on this machine that holds a folder for each");
  if (on_bucket) {
    command.option("--bucket-name", flags.request.bucket_name,
                   "BUCKET or BUCKET/FOLDER; by default BUCKET_NAME and BUCKET_DATRAIN of .env");
  }
  return flags;
}

}  // namespace

void add_transfer_commands(const Command& data) {
  const auto run = [](void (DataSets::*action)() const) {
    return [action](const TransferFlags& flags) { (DataSets(flags.request).*action)(); };
  };
  add_flags(data.add("pull", "Fetch data sets from the Hugging Face hub"), run(&DataSets::pull), false);
  add_flags(data.add("upload", "Copy data sets to a bucket"), run(&DataSets::upload), true);
  add_flags(data.add("download", "Copy data sets from a bucket"), run(&DataSets::download), true);

  const Command list = data.add("list", "Show the data sets' files in a bucket");
  const auto show = [](const TransferFlags& flags) { print_objects(DataSets(flags.request).stored(), flags.json); };
  list.flag("--json", add_flags(list, show, true).json, "print JSON Lines");
  const Command counter = data.add("count", "Count each data set's files and bytes in a bucket");
  counter.flag("--json", add_flags(counter, count, true).json, "print one JSON object");
  const Command cleaner = data.add("clean", "Delete data sets from a bucket, after listing them and asking");
  cleaner.flag("--yes", add_flags(cleaner, clean, true).yes, "do not ask");
}

}  // namespace ablate
