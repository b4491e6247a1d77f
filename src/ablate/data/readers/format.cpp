#include "ablate/data/readers/format.h"

#include <array>
#include <map>

#include "ablate/data/readers/readers.h"

namespace ablate {
namespace {

using namespace std::string_view_literals;

constexpr std::array kColumnarStarts = {"PAR1\x15"sv, "ARROW1\0"sv, "\xFF\xFF\xFF\xFF"sv};

constexpr auto kOtherFormats = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"\x1F\x8B", "compressed twice; unpack it once"},
     {"\xFD\x37zXZ", "an xz file; unpack it, or use gzip or zstd"},
     {"BZh91AY", "a bzip2 file; unpack it, or use gzip or zstd"},
     {"\xD0\xCF\x11\xE0", "an .xls workbook, or one with a password; save it as .xlsx without one, or as CSV"},
     {"version https://git-lfs.", "a Git LFS pointer; run git lfs pull"}});

bool is_tar(std::string_view start) {
  constexpr size_t kSignature = 257;
  return start.size() > kSignature && start[kSignature - 1] == '\0' && start.substr(kSignature).starts_with("ustar");
}

}  // namespace

FileFormat format_by_name(const fs::path& path) {
  using enum FileFormat;
  static const std::map<std::string, FileFormat> formats = {
      {".csv", kCsv},          {".tsv", kTsv},        {".tab", kTsv},           {".json", kJson},
      {".jsonl", kJson},       {".ndjson", kJson},    {".parquet", kColumnar},  {".arrow", kColumnar},
      {".feather", kColumnar}, {".tfrec", kTfRecord}, {".tfrecord", kTfRecord}, {".tfrecords", kTfRecord},
      {".conll", kConll},      {".conllu", kConll},   {".conllx", kConll},      {".iob", kConll},
      {".iob2", kConll},       {".xlsx", kXlsx},      {".xlsm", kXlsx}};
  const std::string extension = lowercase(path.extension().string());
  if (extension == ".gz" || extension == ".gzip" || extension == ".zst" || extension == ".zstd") {
    return format_by_name(path.stem());
  }
  // As in train.tfrecord-00000-of-00016.
  const auto found = formats.find(extension.substr(0, extension.find('-')));
  return found == formats.end() ? kText : found->second;
}

FileFormat format_of(const fs::path& path, ByteStream& bytes) {
  const std::string_view start = bytes.peek(512);
  if (opens_tfrecord(start)) return FileFormat::kTfRecord;
  for (const std::string_view signature : kColumnarStarts) {
    if (!start.starts_with(signature)) continue;
    if (bytes.compression().empty() && fs::is_regular_file(path)) return FileFormat::kColumnar;
    reject("{}: Parquet and Arrow cannot be read through a pipe, gzip or zstd; unpack it to a file", bytes.name());
  }
  if (start.starts_with("PK\x03\x04")) {
    if (bytes.compression().empty() && fs::is_regular_file(path)) return FileFormat::kXlsx;
    reject("{}: a workbook or zip archive cannot be read through a pipe, gzip or zstd; unpack it to a file",
           bytes.name());
  }
  for (const auto& [signature, what] : kOtherFormats) {
    if (start.starts_with(signature)) reject("{}: this is {}", bytes.name(), what);
  }
  if (is_tar(start)) reject("{}: this is a tar archive; unpack it", bytes.name());
  const FileFormat named = format_by_name(path);
  if (named == FileFormat::kXlsx) return FileFormat::kText;  // a table that was only renamed
  if (named != FileFormat::kColumnar) return named;
  reject("{}: this does not start as a Parquet or Arrow file does; copy it again, or correct its name", bytes.name());
}

}  // namespace ablate
