#pragma once

#include <nlohmann/json_fwd.hpp>

#include "analysis/simulation/simulation.h"
#include "src/cli/options.h"

// A CUDA memory snapshot, as `analyze` prints it.
namespace tidemark {

/// `model` may be null. Throws InputError.
nlohmann::ordered_json snapshotJson(const std::string& file, const Options& options, const Simulation* model);
void printSnapshot(const nlohmann::ordered_json& json, const Options& options);

}  // namespace tidemark
