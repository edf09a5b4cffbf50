#pragma once

#include <optional>

#include "analysis/checkpoint/budget.h"
#include "analysis/checkpoint/frontier.h"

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

/// What a plan is compared with: no checkpoints, and the loss in one piece.
Evaluation evaluateUnplanned(const Step& step);

/// Simulates one step under plans. Without a budget the device decides what fits.
class Trials {
public:
    Trials(const Step& step, std::optional<Bytes> budget);

    /// No plan with a higher peak fits.
    Bytes limit() const { return budget_.value_or(room_.usable()); }

    Trial run(const BoundPlan& plan) const;
    /// The fastest quick plan that fits, or else the one with the lowest peak.
    Trial runQuickPlan() const;
    /// The fastest point that fits. Failing that and without pins, a quick plan that does; or else the lowest point.
    FrontierPoint best(const Frontier& frontier, bool pinned = false) const;

private:
    const Step& step_;
    std::optional<Bytes> budget_;
    Headroom room_;
};

/// For the device's best plan, if it is clearly slower than the frontier promises within `limit`: the reason.
std::string whyNotFaster(const Frontier& frontier, Bytes limit, double stepSeconds);

}  // namespace tidemark
