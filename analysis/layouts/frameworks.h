#pragma once

#include "analysis/step/setup.h"

namespace tidemark {

/// Why the settings of the recipe's framework cannot give the setup's layout; empty if they can. Your own loop runs
/// any.
std::string whyNotLayOut(Recipe recipe, const Setup& setup);

}  // namespace tidemark
