#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "analysis/checkpoint/plan.h"

namespace tidemark {

/// The lines of Python that apply a plan file with the `tidemark` package.
std::string applySnippet(const std::filesystem::path& planFile);

/// Python that applies the plan with `torch.utils.checkpoint` alone, guarding buffers and containers.
/// Nothing if the plan is empty or holds more than whole modules with all their calls.
std::optional<std::string> plainSnippet(const Step& step, const BoundPlan& plan);

}  // namespace tidemark
