#pragma once

#include "ablate/base/json.h"
#include "ablate/graph/shape.h"

// A formula is a number, "batch", "length", "inf", "-inf", "nan", or a list of an operator and its operands.
namespace ablate {

struct FreeSizes {
  int64_t batch = 1;
  int64_t length = 1;

  // A condition gives 1 if it holds.
  double value_of(const Json& formula) const;
  Shape shape_of(const Json& formulas) const;
  // With kFreeBatch and kFreeLength replaced.
  Shape fill(Shape pattern) const;
};

}  // namespace ablate
