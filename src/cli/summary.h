#pragma once

#include <nlohmann/json_fwd.hpp>

#include "analysis/simulation/simulation.h"

// A simulation, as `analyze` and `plan` print it.
namespace tidemark {

/// What only one of the commands knows.
struct Asides {
    std::optional<MeasuredRun> measured;
    double leastStepSeconds = 0;  ///< A proven bound.
    std::string remark;
};

nlohmann::ordered_json summaryJson(const Simulation& simulation, const Asides& asides = {});
std::string summaryText(const Simulation& simulation, const Asides& asides = {});
nlohmann::ordered_json categoriesJson(const CategoryBytes& bytes);
nlohmann::ordered_json atPeakJson(const Evaluation& evaluation);

/// "weights 1.2 GiB, gradients 1.2 GiB, ...": the peak by category, and its largest tensor.
std::string whatHoldsThePeak(const Simulation& simulation);

/// Text from a file, with the characters that would steer a terminal replaced.
std::string printable(std::string text);

}  // namespace tidemark
