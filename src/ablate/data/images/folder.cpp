#include "ablate/data/images/folder.h"

#include <algorithm>
#include <array>

namespace ablate {

bool is_image_file(const DataFile& file) {
  constexpr std::array kExtensions = {".jpg", ".jpeg", ".jpe", ".jfif", ".png",  ".pgm",  ".ppm", ".pnm",
                                      ".gif", ".bmp",  ".tif", ".tiff", ".webp", ".heic", ".avif"};
  return std::ranges::count(kExtensions, lowercase(file.path.extension().string())) > 0;
}

bool keep_images(DataSource& source) {
  if (2 * std::ranges::count_if(source.files, is_image_file) <= std::ssize(source.files)) return false;
  const auto others = std::ranges::stable_partition(source.files, is_image_file);
  if (!others.empty()) {
    source.notes.push_back(strf("{}: left out {} of {} files that are not named as images, such as {}", source.name,
                                others.size(), source.files.size(), others.front().relative));
  }
  source.files.erase(others.begin(), others.end());
  return true;
}

std::string class_folder(const DataFile& file) {
  const size_t slash = file.relative.find('/');
  return slash == std::string::npos ? "" : file.relative.substr(0, slash);
}

Table image_folder_table(const DataSource& source, bool needs_labels) {
  Table table{.source = source.name, .columns = {"image", "label"}, .notes = source.notes, .form = "image files"};
  for (const DataFile& file : source.files) {
    const std::string label = class_folder(file);
    if (label.empty() && needs_labels) {
      reject(
          "{}: it is in no class's folder; give a folder that has one for each class, or a table of paths and labels",
          file.name);
    }
    table.rows.push_back({{Cell::Kind::kText, file.name}, label.empty() ? Cell() : Cell{Cell::Kind::kText, label}});
    table.lines.push_back(table.size());
  }
  return table;
}

}  // namespace ablate
