#include "ablate/data/images/idx.h"

#include <optional>

#include "ablate/data/images/picture.h"
#include "ablate/data/readers/cells.h"
#include "ablate/data/readers/limits.h"

namespace ablate {
namespace {

class IdxReader {
 public:
  explicit IdxReader(ByteStream& bytes) : bytes_(bytes) {
    constexpr char kUnsignedBytes = 0x08;
    constexpr size_t kNumberSize = 4;
    const std::string opening(bytes.read(kNumberSize));
    if (opening.size() < kNumberSize || opening[0] != 0 || opening[1] != 0 || opening[3] == 0)
      reject("{}: this does not start as an IDX file does; copy it again, or correct its name", bytes.name());
    if (opening[2] != kUnsignedBytes)
      reject("{}: its values have the type {:#04x}; convert them to bytes (0x08)", bytes.name(), opening[2] & 0xFF);
    shape_.resize(static_cast<uint8_t>(opening[3]));
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      const std::string_view number = bytes.read(kNumberSize);
      if (number.size() < kNumberSize) reject("{}: the file ends within its header; copy it again", bytes.name());
      for (const char byte : number) shape_[axis] = shape_[axis] * 256 + static_cast<uint8_t>(byte);
      if (axis > 0) item_size_ *= shape_[axis];
      if (item_size_ == 0 || item_size_ > kLongestRow)
        reject("{}: its items are empty or larger than {}; copy it again", bytes.name(), human_bytes(kLongestRow));
    }
  }

  const std::vector<int64_t>& shape() const { return shape_; }

  std::string_view next() {
    const std::string_view item = bytes_.read(item_size_);
    ++items_read_;
    if (item.size() == item_size_) return item;
    reject("{}: the file ends within item {} of {}; copy it again", bytes_.name(), items_read_, shape_[0]);
  }

  void finish() {
    if (!bytes_.at_end()) reject("{}: it goes on after its {} items; copy it again", bytes_.name(), shape_[0]);
  }

 private:
  ByteStream& bytes_;
  std::vector<int64_t> shape_;
  size_t item_size_ = 1;
  int64_t items_read_ = 0;
};

// Empty when the name gives no hint.
std::string labels_name(const std::string& images) {
  const size_t start = images.rfind('/') + 1;
  std::string name = images.substr(start);
  const auto replace = [&](std::string_view from, std::string_view to) {
    const size_t place = name.rfind(from);
    if (place != std::string::npos) name.replace(place, from.size(), to);
    return place != std::string::npos;
  };
  if (!replace("idx3", "idx1")) replace("idx4", "idx1");
  return replace("images", "labels") ? images.substr(0, start) + name : "";
}

std::optional<DataFile> find_labels_file(const DataFile& images, bool needed) {
  const std::string name = labels_name(is_address(images.name) ? images.name : images.path.string());
  try {
    if (name.empty()) reject("name the two files alike, as in x-images.idx and x-labels.idx");
    return locate_data(name).front();
  } catch (const InputError& error) {
    if (needed) reject("{}: its labels must be in a file beside it: {}", images.name, error.what());
    return std::nullopt;
  }
}

// One byte each.
std::string read_labels(const DataFile& file, int64_t count, const std::string& images) {
  ByteStream bytes(file);
  IdxReader reader(bytes);
  if (reader.shape().size() != 1)
    reject("{}: its shape is [{}]; give one label for each image", file.name, join_numbers(reader.shape()));
  if (reader.shape()[0] != count) {
    reject("{}: it has {} labels for the {} images of {}; the two do not belong together", file.name, reader.shape()[0],
           count, images);
  }
  std::string labels;
  while (std::ssize(labels) < count) labels += reader.next();
  reader.finish();
  return labels;
}

}  // namespace

bool is_idx_name(const fs::path& path) {
  const std::string name = lowercase(path.filename().string());
  if (name.ends_with(".gz") || name.ends_with(".zst")) return is_idx_name(path.stem());
  return name.ends_with("-ubyte") || name.ends_with(".idx");
}

void read_idx(const DataFile& file, ByteStream& bytes, bool needs_labels, PieceWriter& writer) {
  IdxReader reader(bytes);
  const std::vector<int64_t>& shape = reader.shape();
  if (shape.size() == 1) reject("{}: this IDX file holds labels; name the file of images beside it", file.name);
  const int64_t channels = shape.size() == 4 ? shape[3] : 1;
  if (shape.size() < 3 || shape.size() > 4 || (channels != 1 && channels != 3)) {
    reject("{}: its shape is [{}]; give [count, height, width], with at most a last axis of 3 colours", file.name,
           join_numbers(shape));
  }
  const std::optional<DataFile> labels_file = find_labels_file(file, needs_labels);
  const std::string labels = labels_file ? read_labels(*labels_file, shape[0], file.name) : "";

  writer.piece.form = strf("IDX, images of {} × {}", shape[2], shape[1]);
  writer.piece.columns = {"image"};
  if (labels_file) writer.piece.columns.emplace_back("label");
  for (int64_t i = 0; i < shape[0]; ++i) {
    std::vector<Cell> row = {{Cell::Kind::kBytes, encode_pnm(shape[2], shape[1], channels, reader.next())}};
    if (labels_file) row.push_back(literal_cell(std::to_string(static_cast<uint8_t>(labels[i]))));
    writer.add(std::move(row), i + 1);
  }
  reader.finish();
}

}  // namespace ablate
