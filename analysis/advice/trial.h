#pragma once

#include <optional>

#include "analysis/checkpoint/plan.h"

namespace tidemark {

/// One simulated way to run the model. To apply it, take `setup`, build its step and bind `plan`.
struct Trial {
    Setup setup;
    Plan plan;
    Bytes peakBytes = 0;
    Bytes limitBytes = 0;  ///< The budget, or what the device leaves for this step.
    double stepSeconds = 0;

    bool fits() const { return peakBytes <= limitBytes; }
};

/// The budget, or without one what the device leaves for this step.
Bytes limitFor(const Step& step, std::optional<Bytes> budget);

/// Simulates a step under a plan.
Trial tryPlan(const Step& step, const BoundPlan& plan, std::optional<Bytes> budget);

}  // namespace tidemark
