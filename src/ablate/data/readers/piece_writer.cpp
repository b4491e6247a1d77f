#include "ablate/data/readers/piece_writer.h"

#include <utility>

namespace ablate {

// Short rows take several times the space in memory that they do in a file.
constexpr int64_t kGrowth = 4;

PieceWriter::PieceWriter(const std::string& source, const TableOptions& options, std::function<void(Table&)> sink)
    : piece{.source = source}, sink_(std::move(sink)), most_bytes_(kGrowth * options.piece_bytes) {}

void PieceWriter::add(std::vector<Cell> row, int64_t line) {
  if (bytes_ > most_bytes_) flush();
  row.resize(piece.columns.size());
  for (const Cell& cell : row) {
    bytes_ += static_cast<int64_t>(sizeof(Cell) + cell.text.size() + cell.items.size() * sizeof(std::string));
  }
  piece.rows.push_back(std::move(row));
  piece.lines.push_back(line);
  ++rows_added_;
}

void PieceWriter::flush() {
  if (!piece.rows.empty()) finish();
}

void PieceWriter::finish() {
  auto rows = std::exchange(piece.rows, {});
  auto lines = std::exchange(piece.lines, {});
  Table full = piece;
  full.rows = std::move(rows);
  full.lines = std::move(lines);
  piece.notes.clear();
  bytes_ = 0;
  sink_(full);
}

}  // namespace ablate
