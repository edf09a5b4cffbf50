#pragma once

#include <nlohmann/json_fwd.hpp>

#include "analysis/simulation/simulation.h"

// A pipeline's part of what `analyze` and `plan` print. Ranks, stages and micro-batches count from 1.
namespace tidemark {

nlohmann::ordered_json pipelineJson(const Simulation& simulation);
/// Each pass with its start and end.
nlohmann::ordered_json passesJson(const Simulation& simulation);

/// "1F1B on 4 ranks; ..."
std::string pipelineLine(const Simulation& simulation);
std::string ranksTable(const Simulation& simulation);

}  // namespace tidemark
