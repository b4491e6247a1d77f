#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace ablate {

enum class Align : uint8_t { kLeft, kRight };
enum class Color : uint8_t { kNone, kGreen, kRed, kYellow, kCyan };

// A table of plain text, which each form escapes.
class TextTable {
 public:
  // On a terminal.
  static constexpr int64_t kGap = 2;
  static constexpr int64_t kNarrowestWrapped = 16;

  struct Column {
    std::string title;
    Align align = Align::kLeft;
    bool minor = false;  // a phone does without it
  };

  struct Cell {
    Cell(std::string words, Color shade = Color::kNone) : text(std::move(words)), color(shade) {}  // NOLINT(*explicit*)
    Cell(const char* words) : text(words) {}                                                       // NOLINT(*explicit*)

    std::string text;
    Color color = Color::kNone;
  };

  explicit TextTable(std::vector<Column> columns) : columns_(std::move(columns)) {}

  // A short row is filled with empty cells.
  void add_row(std::vector<Cell> cells);

  // Aligned by display width. To fit in `width`, the widest left-aligned columns wrap; nothing is cut.
  std::string terminal(bool color = false, int64_t width = 100) const;
  std::string markdown() const;
  std::string html() const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<Cell>> rows_;
};

}  // namespace ablate
