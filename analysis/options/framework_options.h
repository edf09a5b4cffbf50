#pragma once

#include "analysis/options/option.h"

// The options that say which libraries run the step.
namespace tidemark {

SetupOption recipeEntry();
SetupOption sharderEntry();
SetupOption kernelsEntry();
SetupOption compileEntry();
SetupOption offloadEntry();
SetupOption hostMemoryEntry();

/// Takes back what the present recipe set, unless it was changed since, and sets what the new one does.
void adoptRecipe(Setup& setup, Recipe recipe);

/// The value that a recipe gives an option; empty if it leaves that alone.
std::string_view settingOf(Recipe recipe, std::string_view option);

}  // namespace tidemark
