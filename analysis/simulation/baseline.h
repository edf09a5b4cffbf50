#pragma once

#include "analysis/buffers/device_use.h"
#include "analysis/simulation/scenario.h"
#include "analysis/support/lazy.h"

namespace tidemark {

/// The instant at which a step holds most, by some measure.
struct HighWater {
    HighWater() = default;
    HighWater(const Evaluation& evaluation, int run, Bytes held);
    /// Of tensors alone.
    explicit HighWater(const Evaluation& evaluation)
        : HighWater(evaluation, evaluation.peakRun, evaluation.peakBytes) {}
    /// With all that the device holds beside them.
    HighWater(const Evaluation& evaluation, const DeviceUse& use)
        : HighWater(evaluation, use.fullestRun, use.neededBytes) {}

    Bytes bytes = 0;
    CategoryBytes tensors{};
    Phase phase = Phase::Forward;
};

/// A graph under one setup and trace: all that no plan and no budget changes. Its simulations share it, from any
/// thread, and each part is worked out once, when first needed.
class Baseline {
public:
    /// What plans, savings and shares are measured against: no checkpoints, and the loss in one piece.
    struct Unplanned {
        Bytes peakBytes = 0;
        double stepSeconds = 0;
        HighWater peak;
    };

    /// Throws InputError if the trace is of another model or kind of device.
    explicit Baseline(Step estimate, std::shared_ptr<const Trace> trace = {});

    /// With the trace's times.
    const Step& step() const { return measured_ ? *measured_ : estimate_; }
    /// With the device's times alone.
    const Step& estimate() const { return estimate_; }
    const std::shared_ptr<const Trace>& trace() const { return trace_; }
    bool hasMeasuredTimes() const { return measured_.has_value() && trace_->timed; }

    const Stages& stages() const;
    /// This very step without checkpoints. Unlike `unplanned`, it has the setup's loss chunks.
    const Evaluation& plain() const;
    const Unplanned& unplanned() const;
    /// What those two steps need of the device.
    Bytes plainNeed() const { return plainFullest().bytes; }
    const HighWater& unplannedNeed() const;
    /// A sentence if the model would fail at these sizes, whatever its memory; otherwise empty.
    const std::string& whyCannotRun() const { return whyCannotRun_; }

    /// Nothing for no budget, and for one in slots.
    std::optional<Bytes> bytesOf(const std::optional<Budget>& budget) const;
    /// The budget, or else the device's capacity.
    Bytes limit(const std::optional<Budget>& budget) const;

    /// A named strategy's answer, with a share taken of the unplanned peak.
    Proposal propose(StrategyRequest request) const;

private:
    Step withWholeLoss() const;
    const HighWater& plainFullest() const;

    Step estimate_;
    std::string whyCannotRun_;
    std::shared_ptr<const Trace> trace_;
    std::optional<Step> measured_;
    Lazy<Stages> stages_;
    Lazy<Evaluation> plain_;
    Lazy<Unplanned> unplanned_;
    Lazy<HighWater> plainFullest_, unplannedNeed_;
};

using BaselinePtr = std::shared_ptr<const Baseline>;

inline BaselinePtr baselineOf(Step estimate, std::shared_ptr<const Trace> trace = {}) {
    return std::make_shared<const Baseline>(std::move(estimate), std::move(trace));
}

}  // namespace tidemark
