#pragma once

#include <filesystem>
#include <stop_token>

#include "src/io/project/project.h"

namespace tidemark {

/// Gives a project another export of its model, and carries its setups, plans and notes over by module path. Returns
/// what no longer matches, a sentence each: that is removed, but for notes, which keep their words.
/// `sizes` serve where the new export leaves open a size that a setup does not give.
/// Throws InputError, and then the project is as it was.
std::vector<std::string> takeNewExport(Project& project, const std::filesystem::path& model,
                                       const std::map<std::string, std::int64_t>& sizes,
                                       const std::stop_token& stop = {});

}  // namespace tidemark
