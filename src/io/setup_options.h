#pragma once

#include <string>
#include <utility>
#include <vector>

#include "analysis/options/option_table.h"

namespace tidemark {

/// A setup as text: pairs of option name and value, such as ("optimizer", "adamw") or ("dim", "batch=8").
/// The command line, the window's own command line, projects and plan files all use this one form.
using SetupOptions = std::vector<std::pair<std::string, std::string>>;

/// The device, then `setupOptions`.
const std::vector<SetupOption>& setupOptionList();

bool gives(const SetupOptions& options, std::string_view name);

/// The default setup with the options applied in order, but a recipe first. Throws InputError.
Setup parseSetup(const SetupOptions& options);
/// The same from another setup. Values of a repeatable option replace all that it had.
Setup parseSetup(const SetupOptions& options, Setup setup);

/// As `parseSetup`, for one graph. Only the sizes that the options give change, whether either side gives them by
/// input, by label or by the file's own name.
Setup overridden(const Graph& graph, const Setup& saved, const SetupOptions& options);

SetupOptions optionsOf(const Setup& setup);

}  // namespace tidemark
