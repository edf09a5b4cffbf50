#pragma once

#include "analysis/simulation/simulation.h"

namespace tidemark {

/// A layout and its checkpoints, in the form that a training framework reads.
struct FrameworkSettings {
    std::string text;
    std::string suffix;              ///< ".toml"
    std::vector<std::string> notes;  ///< What the user must know or do besides, a sentence each.
};

inline constexpr Recipe exportedFrameworks[]{Recipe::Torchtitan, Recipe::Megatron, Recipe::DeepSpeed};

/// Throws InputError, with the cause, if the framework cannot run the layout, the setup or the plan.
FrameworkSettings settingsFor(Recipe framework, const Simulation& planned);

}  // namespace tidemark
