#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ablate {

// Counts of the finite values, in bins of one width from the least to the greatest.
struct Histogram {
  // Of more than 65,536 values, that many stand for all.
  explicit Histogram(std::span<const float> values);

  // Of the bin with this index, or for the number of bins, the last one's right edge.
  double left_edge(size_t bin) const;

  double least = 0;
  double greatest = 0;
  double count = 0;
  double sum = 0;
  double sum_of_squares = 0;
  std::vector<double> bins;  // one when all the values are equal
};

// By their tags, such as train/loss.
using Scalars = std::vector<std::pair<std::string, double>>;
using Histograms = std::vector<std::pair<std::string, Histogram>>;

}  // namespace ablate
