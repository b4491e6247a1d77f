#pragma once

#include <cstddef>
#include <cstdint>

// A drawing is in pixels from its top left, and a colour is #rrggbb.
namespace ablate {

struct Point {
  double x = 0;
  double y = 0;
};

// As wide as one column of a paper, where text of 11 pixels is 7 points.
inline constexpr double kColumnPixels = 340;
inline constexpr double kColumnPoints = 219;

inline constexpr const char* kInk = "#1c2230";
inline constexpr const char* kMuted = "#4d5666";
inline constexpr const char* kFaint = "#e4e7ec";
inline constexpr const char* kWhite = "#ffffff";

// Colour, dashes and marker all differ between styles, so that any one of them tells two series apart.
struct SeriesStyle {
  static constexpr size_t kColors = 7;
  // 0 is the baseline's. The colours come round again after kColors, with hollow markers.
  static SeriesStyle numbered(size_t number);

  const char* color = kInk;
  const char* dashes = "";
  size_t shape = 0;
  bool hollow = false;
  double width = 1;
};

enum class Anchor : uint8_t { kStart, kMiddle, kEnd };

struct TextStyle {
  Anchor anchor = Anchor::kStart;
  double size = 12;
  const char* color = kInk;
  bool upward = false;

  // From the middle of the line.
  double baseline() const { return 0.35 * size; }
};

}  // namespace ablate
