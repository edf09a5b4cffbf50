#pragma once

#include <nlohmann/json_fwd.hpp>

#include "analysis/checkpoint/budget.h"
#include "analysis/step/measured_run.h"

namespace tidemark {

/// An evaluated step, as `analyze` and `plan` report it.
struct Summary {
    const Step& step;
    const Evaluation& evaluation;
    const BoundPlan* plan = nullptr;  ///< Null for a schedule that is no plan.
    std::optional<Bytes> budget;      ///< If the user gave one; otherwise the device decides.
    double leastStepSeconds = 0;      ///< A proven bound, if there is one.
    const MeasuredRun* measured = nullptr;
    mutable std::optional<Headroom>
        knownRoom;  ///< Finding it takes simulations, so it is done once, and only if needed.

    const Headroom& room() const;
    Bytes limit() const { return budget ? *budget : room().usable(); }
};

nlohmann::ordered_json summaryJson(const Summary& summary);
nlohmann::ordered_json atPeakJson(const Evaluation& evaluation);
std::string summaryText(const Summary& summary);

/// "weights 1.2 GiB, gradients 1.2 GiB, ...": the peak by category, and its largest tensor.
std::string whatHoldsThePeak(const Step& step, const Evaluation& evaluation);

/// Text from a file, with the characters that would steer a terminal replaced.
std::string printable(std::string text);

}  // namespace tidemark
