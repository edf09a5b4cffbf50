#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "analysis/buffers/device_use.h"
#include "analysis/simulation/baseline.h"
#include "analysis/tasks/critical_path.h"

// The one way from a scenario to figures.
namespace tidemark {

enum class Verdict : std::uint8_t {
    Fits,
    OverLimit,   ///< The demand is above the limit.
    OverDevice,  ///< The peak is within a budget, but the step needs more than the device has.
    CannotRun,   ///< The model would fail at these sizes, as past the end of its table of positions.
};

/// A scenario with its main figures, small enough to keep many. Simulating it gives them again.
struct Digest : Scenario {
    Bytes peakBytes = 0;
    Bytes limitBytes = 0;
    double stepSeconds = 0;
    std::optional<Bytes> neededBytes;  ///< Only where the device decides.

    Bytes demand() const { return neededBytes.value_or(peakBytes); }
    bool fits() const { return demand() <= limitBytes; }
};

/// A step under one plan and budget. Another plan on the same baseline costs one pass of the simulator.
class Simulation {
public:
    explicit Simulation(BaselinePtr base, BoundPlan chosen = {}, const std::optional<Budget>& bound = {});
    /// For an order of kernels that PyTorch cannot apply.
    static Simulation ofOrder(BaselinePtr base, Evaluation order, const std::optional<Budget>& bound);
    static Simulation ofProposal(BaselinePtr base, Proposal proposal, const std::optional<Budget>& bound);

    const Step& step() const { return baseline->step(); }

    /// It costs several passes of the allocator, once.
    const DeviceUse& deviceUse() const;
    bool runsOnDevice() const { return deviceUse().neededBytes <= step().setup.device.capacity; }
    /// Nothing if the device decides.
    std::optional<Bytes> budgetBytes() const { return baseline->bytesOf(budget); }
    /// The budget, or else the device's capacity. No plan and no other option moves that.
    Bytes limit() const { return baseline->limit(budget); }
    /// What is held against the limit: the peak against a budget, and all that the step needs against the device.
    Bytes demand() const { return budgetBytes() ? evaluation.peakBytes : deviceUse().neededBytes; }
    bool fits() const { return demand() <= limit(); }
    /// Asks the budget and the device both.
    Verdict verdict() const;
    /// By how much the verdict holds; negative if memory is short.
    Bytes spareBytes() const;
    /// A sentence for whoever exports the plan; empty if the verdict is Fits.
    std::string whyNotFit() const;

    /// The trace against the estimate, never against times that were taken from it.
    const std::optional<MeasuredRun>& measured() const;
    /// The step's time by the device's rates. Only this compares with another setup's, which the trace did not measure.
    double estimatedSeconds() const;
    /// Measured if both simulations are, and otherwise estimated.
    double secondsBeside(const Simulation& other) const;

    /// Under this plan. It costs several passes of the simulator, once.
    const CriticalPath& criticalPath() const;

    /// Whether anything sets it apart from the baseline's unplanned step.
    bool isPlanned() const { return !applicable || !plan.empty() || step().setup.lossChunks > 0; }
    /// The plan in one line.
    std::string description() const;
    bool unverified() const;
    Digest digest() const;

    BaselinePtr baseline;
    BoundPlan plan;
    bool applicable = true;  ///< If not, there is no plan, only the evaluation's schedule.
    std::optional<Budget> budget;
    Evaluation evaluation;
    std::vector<std::string> leftOut;  ///< What of the scenario does not fit this step, a sentence each.

private:
    Simulation(BaselinePtr base, Evaluation order, const std::optional<Budget>& bound, bool isPlan);

    Lazy<DeviceUse> deviceUse_;
    Lazy<CriticalPath> criticalPath_;
    Lazy<double> estimatedSeconds_;
    Lazy<std::optional<MeasuredRun>> measured_;
};

/// Throws InputError only if the setup is impossible. A trace, then the elements of a plan, that do not fit are left
/// out.
Simulation simulate(std::shared_ptr<const Graph> graph, const Scenario& scenario, const std::stop_token& stop = {});
/// For a caller that has already built the scenario's step.
Simulation simulate(Step step, const Scenario& scenario, const std::stop_token& stop = {});

}  // namespace tidemark
