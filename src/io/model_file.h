#pragma once

#include <filesystem>
#include <memory>
#include <stop_token>

#include "analysis/graph/graph.h"

namespace tidemark {

/// Reads a model graph without touching weights or pickles. An InputError names the file and the cause.
std::shared_ptr<const Graph> readModel(const std::filesystem::path& file, const std::stop_token& stop = {});

}  // namespace tidemark
