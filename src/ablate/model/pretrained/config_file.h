#pragma once

#include "ablate/model/architecture.h"
#include "ablate/model/pretrained/family.h"

// Transformers' config.json, in both directions. `source` names the file in errors, which are InputErrors.
namespace ablate {

const Family& family_of(const Json& file, const std::string& source);

// The backbone's config with the family's head for `task`. `file` gives the head's dropout, and may be empty.
ModelConfig with_head(ModelConfig config, const Family& family, Task task, const Json& file, const std::string& source);

// The model that the file describes with this kind of head, which the family must have.
Architecture read_config(const Family& family, HeadKind kind, const Json& file, const std::string& source);

// The nearest that the family comes to the model; only reading it back tells whether that is the same model.
Json write_config(const Family& family, const Architecture& model);

}  // namespace ablate
