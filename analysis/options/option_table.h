#pragma once

#include "analysis/options/option.h"

namespace tidemark {

/// Every field of Setup but the device, which may be a file.
const std::vector<SetupOption>& setupOptions();

/// Whether the setup's recipe sets this option, and to the value that it has.
bool isAsRecipeSets(const SetupOption& option, const Setup& setup);

/// "H100 80 GB, training, AdamW, bf16 autocast"
std::string describe(const Setup& setup);

/// What is left of a setup for any other model.
Setup forAnotherModel(Setup setup);

}  // namespace tidemark
