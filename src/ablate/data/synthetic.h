#pragma once

#include <cstdint>

#include "ablate/base/random.h"
#include "ablate/data/examples.h"

namespace ablate {

// Distinct texts of 11 to 15 characters, such as C2CkCA2Am2A: a run of one capital, an equally long run of another,
// and digits and fillers in between. The digit says whether the label is the first capital or the second. Without
// positions a model cannot tell which is first, and without attention it cannot bring the digit and a capital
// together; either way it is left to guess between two.
Examples generate_order_task(int64_t count, const Random& random);

// The validation and test splits have data.examples divided by these.
constexpr int64_t kSyntheticValidationShare = 12;
constexpr int64_t kSyntheticTestShare = 6;

// The examples of all three splits, for the tasks that are texts. The others are in generated/.
Examples synthetic_examples(const DataConfig& config);

// The same rows as a table. For indirect_object, its `text` lacks the last word, which is the `answer`;
// `wrong_answer` is the other name, and `paired` is the text in which that one would be right.
Table synthetic_table(const DataConfig& config);

}  // namespace ablate
