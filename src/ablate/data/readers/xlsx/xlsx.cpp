#include <zip.h>

#include <algorithm>
#include <map>
#include <memory>

#include "ablate/data/readers/layout.h"
#include "ablate/data/readers/limits.h"
#include "ablate/data/readers/readers.h"
#include "ablate/data/readers/record_writer.h"
#include "ablate/data/readers/xlsx/cells.h"

namespace ablate {
namespace {

class ZipFile {
 public:
  explicit ZipFile(const DataFile& file)
      : name_(file.name), archive_(zip_open(file.path.c_str(), ZIP_RDONLY, nullptr), zip_discard) {
    if (!archive_) reject("{}: the workbook or zip archive is damaged or cut short; copy or save it again", name_);
  }

  bool has(const std::string& part) const { return zip_name_locate(archive_.get(), part.c_str(), ZIP_FL_NOCASE) >= 0; }

  XmlElements elements(const std::string& part, std::vector<std::string> names) const {
    const std::string place = strf("{}: its part {}", name_, part);
    zip_file_t* opened = zip_fopen(archive_.get(), part.c_str(), ZIP_FL_NOCASE);
    if (opened == nullptr) reject("{} cannot be read ({}); save the file again", place, zip_strerror(archive_.get()));
    const auto fill = [place, entry = std::shared_ptr<zip_file_t>(opened, zip_fclose)](std::span<char> room) {
      const zip_int64_t count = zip_fread(entry.get(), room.data(), room.size());
      if (count < 0) reject("{} is damaged ({}); copy or save the file again", place, zip_file_strerror(entry.get()));
      return static_cast<size_t>(count);
    };
    return {fill, std::move(names), place};
  }

 private:
  std::string name_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_;
};

// The parts that `part` refers to, by their id and by the last word of their type. "" is the archive itself.
std::map<std::string, std::string> related_parts(const ZipFile& zip, const fs::path& part) {
  std::map<std::string, std::string> parts;
  const std::string list = (part.parent_path() / "_rels" / (part.filename().string() + ".rels")).string();
  if (!zip.has(list)) return parts;
  for (XmlElements links = zip.elements(list, {"Relationship"}); const auto link = links.next();) {
    const std::string target = (part.parent_path() / link->attribute("Target")).lexically_normal().relative_path();
    const std::string_view type = link->attribute("Type");
    parts[std::string(link->attribute("Id"))] = parts[std::string(type.substr(type.rfind('/') + 1))] = target;
  }
  return parts;
}

struct Sheet {
  std::string name;
  std::string part;
  bool hidden = false;
};

struct Workbook {
  explicit Workbook(const DataFile& source) : file(source.name), zip(source) {
    const std::string main = related_parts(zip, "")["officeDocument"];
    std::map<std::string, std::string> parts = related_parts(zip, main);
    const auto learn = [&](const std::string& part, std::vector<std::string> names) {
      if (!part.ends_with(".xml")) return;
      for (XmlElements elements = zip.elements(part, std::move(names)); const auto element = elements.next();) {
        cells.learn(*element, file);
        if (element->name != "sheet") continue;
        sheets.push_back({std::string(element->attribute("name")), parts[std::string(element->attribute("id"))],
                          lowercase(element->attribute("state")).ends_with("hidden")});
      }
    };
    learn(main, {"workbookPr", "calcPr", "sheet"});
    if (sheets.empty()) reject("{}: this is a zip archive and no .xlsx workbook; unpack it, or save it as .xlsx", file);
    learn(parts["styles"], {"numFmts", "cellXfs"});
    learn(parts["sharedStrings"], {"si"});
  }

  std::string file;
  ZipFile zip;
  XlsxCells cells;
  std::vector<Sheet> sheets;
};

// From 1, for a reference such as AB12; 0 if there is none.
size_t column_number(std::string_view reference) {
  size_t number = 0;
  for (const char letter : reference.substr(0, 4)) {
    if (letter >= 'A' && letter <= 'Z') number = (number * 26) + (letter - 'A' + 1);
  }
  return number;
}

class SheetReader {
 public:
  SheetReader(const Workbook& workbook, const Sheet& sheet)
      : workbook_(workbook), rows_(workbook.zip.elements(sheet.part, {"row"})) {}

  // Some rows that are not blank, all of one width. None at the end.
  std::vector<Record> next() {
    constexpr size_t kRows = 500;
    std::vector<Record> records;
    size_t width = 0;
    for (size_t bytes = 0; records.size() < kRows && bytes < kLongestRow;) {
      const std::optional<XmlElement> row = rows_.next();
      if (!row) break;
      Record record = record_of(*row, bytes);
      width = std::max(width, record.cells.size());
      if (record.filled() > 0 || record.too_wide) records.push_back(std::move(record));
    }
    for (Record& record : records) record.cells.resize(width);
    return records;
  }

  int64_t first_uncalculated = 0;

 private:
  Record record_of(const XmlElement& row, size_t& bytes) {
    line_ = std::clamp<int64_t>(parse_integer(row.attribute("r")).value_or(line_ + 1), 1, INT32_MAX);
    Record record{.line = line_};
    const size_t before = bytes;
    size_t column = 0;
    for (const XmlElement& element : row.children) {
      if (element.name != "c") continue;
      const size_t named = column_number(element.attribute("r"));
      column = named > 0 ? named : column + 1;
      if (first_uncalculated == 0 && workbook_.cells.is_uncalculated(element)) first_uncalculated = line_;
      Cell cell = workbook_.cells.value(element, {workbook_.file, line_});
      if (cell.kind == Cell::Kind::kMissing) continue;
      record.too_wide |= column > kMostColumns;
      if (record.too_wide) break;
      bytes += cell.text.size();
      if (bytes - before > kLongestRow)
        reject_at({workbook_.file, line_}, "this row is longer than {}; split it", human_bytes(kLongestRow));
      record.cells.resize(std::max(column, record.cells.size()));
      record.cells[column - 1] = std::move(cell);
    }
    return record;
  }

  const Workbook& workbook_;
  XmlElements rows_;
  int64_t line_ = 0;
};

const Sheet& named_sheet(const Workbook& workbook, const std::string& name) {
  std::vector<std::string> names;
  for (const Sheet& sheet : workbook.sheets) {
    if (fold_name(sheet.name) == fold_name(name)) return sheet;
    names.push_back(sheet.name);
  }
  const int64_t number = parse_integer(name).value_or(0);
  if (number >= 1 && number <= std::ssize(names)) return workbook.sheets[number - 1];
  reject("{}: data.sheet: there is no sheet '{}'; {}", workbook.file, name, suggest(name, names));
}

// The first that names the most of the expected columns, since a cover sheet may come before it.
const Sheet& likely_sheet(const Workbook& workbook, const TableOptions& options, Table& table) {
  const Sheet* chosen = nullptr;
  int64_t most = -1;
  std::vector<std::string> names;
  for (const Sheet& sheet : workbook.sheets) {
    const std::vector<Record> records = sheet.hidden ? std::vector<Record>() : SheetReader(workbook, sheet).next();
    if (records.empty()) continue;
    names.push_back(sheet.name);
    const int64_t matches = guess_header(records, options.expected).matches;
    if (matches > most) std::tie(chosen, most) = std::pair(&sheet, matches);
  }
  if (chosen == nullptr) reject("{}: no visible sheet has any rows", workbook.file);
  if (names.size() > 1) {
    table.notes.push_back(strf("{}: of the sheets {}, only '{}' was read; data.sheet chooses another", workbook.file,
                               join(names), chosen->name));
    table.other_place = strf("; that is the sheet '{}', and data.sheet chooses among {}", chosen->name, join(names));
  }
  return *chosen;
}

}  // namespace

void read_xlsx(const DataFile& file, const TableOptions& options, PieceWriter& writer) {
  const Workbook workbook(file);
  const Sheet& sheet =
      options.sheet.empty() ? likely_sheet(workbook, options, writer.piece) : named_sheet(workbook, options.sheet);
  SheetReader reader(workbook, sheet);
  RecordWriter rows(std::nullopt, strf("Excel, the sheet '{}'", sheet.name), options, writer);
  for (std::vector<Record> records = reader.next(); !records.empty(); records = reader.next())
    rows.add(std::move(records));
  rows.finish();
  if (reader.first_uncalculated == 0) return;
  writer.piece.notes.push_back(
      strf("{}:{}: a formula that was never calculated counts as missing; save the file in a spreadsheet, or write "
           "texts that start with = as texts",
           file.name, reader.first_uncalculated));
}

}  // namespace ablate
