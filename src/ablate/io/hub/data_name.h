#pragma once

#include <string>
#include <string_view>

namespace ablate {

// A data set on the Hugging Face hub, in one of two forms:
//
//   hf://OWNER/NAME[@REVISION][:CONFIG][:SPLIT]
//   hf://[datasets/]OWNER/NAME[@REVISION]/PATH      a file, a folder or a pattern, as pandas and DuckDB write it
struct HubDataName {
  static constexpr std::string_view kParquetRevision = "refs/convert/parquet";

  static bool is_one(std::string_view text) { return text.starts_with("hf://"); }
  // "hf://" may be left out. Throws InputError.
  static HubDataName parse(const std::string& text);

  // hf://OWNER/NAME[@REVISION]
  std::string repository_address() const;

  std::string repository;
  std::string revision = "main";
  std::string first_word;  // after ':', and so a config or a split
  std::string second_word;
  std::string path;
};

}  // namespace ablate
