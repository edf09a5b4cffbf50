#include "analysis/simulation/baseline.h"

#include "analysis/simulation/shown_rank.h"
#include "analysis/step/index_bounds.h"

namespace tidemark {

HighWater::HighWater(const Evaluation& evaluation, int run, Bytes held) : bytes(held) {
    if (evaluation.live.empty()) return;
    tensors = evaluation.live[run];
    phase = evaluation.phaseAt(run).phase;
}

Baseline::Baseline(Step estimate, std::shared_ptr<const Trace> trace)
    : estimate_(std::move(estimate)), whyCannotRun_(whyIndexOverruns(estimate_)), trace_(std::move(trace)) {
    if (!whyCannotRun_.empty()) estimate_.assumptions.insert(estimate_.assumptions.begin(), whyCannotRun_);
    if (trace_) measured_ = repriced(estimate_, TraceCosts(*trace_));
}

const Stages& Baseline::stages() const {
    return stages_.get([&] { return findStages(step()); });
}

const Evaluation& Baseline::plain() const {
    return plain_.get([&] { return forShownRank(step(), evaluate(step(), BoundPlan())); });
}

Step Baseline::withWholeLoss() const {
    Setup setup = step().setup;
    setup.lossChunks = 0;
    return buildStep(step().graph, setup);
}

const Baseline::Unplanned& Baseline::unplanned() const {
    const auto figuresOf = [](const Evaluation& whole, double seconds) {
        return Unplanned{whole.peakBytes, seconds, HighWater(whole)};
    };
    return unplanned_.get([&] {
        if (step().setup.lossChunks == 0) return figuresOf(plain(), plain().stepSeconds);
        const Evaluation whole = forShownRank(step(), evaluate(withWholeLoss(), BoundPlan()));
        if (!hasMeasuredTimes()) return figuresOf(whole, whole.stepSeconds);
        // No trace measured the whole loss, so the estimates give only the ratio.
        const double ratio = whole.stepSeconds / evaluate(estimate_, BoundPlan()).stepSeconds;
        return figuresOf(whole, ratio * plain().stepSeconds);
    });
}

const HighWater& Baseline::plainFullest() const {
    return plainFullest_.get([&] { return HighWater(plain(), shownDeviceUseOf(step(), plain())); });
}

const HighWater& Baseline::unplannedNeed() const {
    if (step().setup.lossChunks == 0) return plainFullest();
    return unplannedNeed_.get([&] {
        const Step whole = withWholeLoss();
        const Evaluation evaluation = evaluate(whole, BoundPlan());
        return HighWater(evaluation, shownDeviceUseOf(whole, evaluation));
    });
}

std::optional<Bytes> Baseline::bytesOf(const std::optional<Budget>& budget) const {
    if (!budget || budget->unit == Budget::Unit::Slots) return std::nullopt;
    return budget->unit == Budget::Unit::Share ? budget->limit(unplanned().peakBytes) : budget->bytes;
}

Bytes Baseline::limit(const std::optional<Budget>& budget) const {
    const std::optional<Bytes> bytes = bytesOf(budget);
    return bytes ? *bytes : step().setup.device.capacity;
}

Proposal Baseline::propose(StrategyRequest request) const {
    if (const std::optional<Bytes> bytes = bytesOf(request.budget)) request.budget = Budget{.bytes = *bytes};
    return tidemark::propose(step(), stages(), request);
}

}  // namespace tidemark
