#pragma once

#include <optional>
#include <string>

#include "ablate/cloud/tpu.h"

// Who we are to Google, and what a TPU's service account may do.
namespace ablate::cloud {

// The address of the person or service account whose credentials we have. Throws CloudError.
std::string signed_in_account();

// The same, if they are a person's and show it. Throws CloudError if Google does not answer.
std::optional<std::string> signed_in_person();

// Why the account that TPUs run as may be unable to delete one of this API. Nothing if it is sure to be able. Only a
// controller needs `zone`.
std::optional<std::string> doubt_of_deletion(const Session& session, TpuApi api, const std::string& zone = "");

// A request may be granted when no client is there to see that the TPU can delete itself. So unless it is sure to, this
// asks the user, and throws CloudError, which is a refusal, if they do not accept.
void confirm_queueing(const Session& session, TpuApi api, const std::string& zone);

}  // namespace ablate::cloud
