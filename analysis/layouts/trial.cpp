#include "analysis/layouts/trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "analysis/memory/pipeline_time.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

struct RuleTrial {
    LayerRule rule;
    Simulation simulation;

    /// Without the allocator's replay, where the tensors alone are too much.
    bool fits() const { return simulation.evaluation.peakBytes <= room() && simulation.fits(); }
    Bytes room() const { return simulation.budgetBytes().value_or(simulation.step().setup.device.poolBytes()); }
};

class RuleChooser {
public:
    RuleChooser(BaselinePtr baseline, const LayoutRequest& request)
        : baseline_(std::move(baseline)), request_(request) {}

    RuleTrial choose() const {
        RuleTrial plain = *tryRule({});
        if (plain.fits()) return plain;
        const Recipe recipe = baseline_->step().setup.recipe;
        const std::vector<LayerRule> ladder = ladderOf(recipe, baseline_->step());
        std::optional<RuleTrial> lean = tryRule(ladder.back());
        if (!lean) return plain;
        if (!lean->fits()) return std::move(*lean);
        RuleTrial best = lowestRung(ladder, std::move(*lean));
        if (!hasSelectiveRule(recipe)) return best;
        std::optional<RuleTrial> selective = tryRule({LayerRule::Kind::Selective});
        const bool wins = selective &&
                          selective->simulation.evaluation.stepSeconds < best.simulation.evaluation.stepSeconds &&
                          selective->fits();
        return wins ? std::move(*selective) : std::move(best);
    }

private:
    /// Nothing if the step cannot apply it.
    std::optional<RuleTrial> tryRule(const LayerRule& rule) const {
        throwIfStopped(request_.stop);
        const auto budget = request_.budget ? std::optional(Budget{.bytes = *request_.budget}) : std::nullopt;
        try {
            return RuleTrial{rule, Simulation(baseline_, planOf(rule, baseline_->step()), budget)};
        } catch (const InputError&) {
            return std::nullopt;
        }
    }

    /// The first rung does not fit, and the last does. Those below a peak that is too high cost no replay.
    RuleTrial lowestRung(const std::vector<LayerRule>& ladder, RuleTrial best) const {
        for (std::size_t low = 0, high = ladder.size() - 1; high - low > 1;) {
            const std::size_t middle = std::midpoint(low, high);
            if (std::optional<RuleTrial> tried = tryRule(ladder[middle]); tried && tried->fits()) {
                best = std::move(*tried);
                high = middle;
            } else {
                low = middle;
            }
        }
        return best;
    }

    BaselinePtr baseline_;
    const LayoutRequest& request_;
};

LayoutTrial::Delays delaysOf(const Evaluation& evaluation) {
    return {evaluation.recomputedSeconds, evaluation.pipeline ? evaluation.pipeline->bubbleSeconds : 0,
            evaluation.lanes.communication().exposedSeconds, evaluation.lanes[LaneKind::Host].exposedSeconds};
}

std::string whyTooLarge(const LayoutTrial& trial) {
    const Digest& digest = *trial.digest;
    const std::string over = formatBytes(digest.demand() - digest.limitBytes);
    if (trial.stateBytes > digest.limitBytes)
        return fmt::format("{} too much: weights, gradients and optimizer state alone take {}", over,
                           formatBytes(trial.stateBytes));
    return fmt::format("{} too much{}", over,
                       trial.rule.kind == LayerRule::Kind::All ? ", even with all layers recomputed" : "");
}

/// Names the part of the step that has grown most beside the winner's.
std::string whySlower(const LayoutTrial& trial, const LayoutTrial& winner) {
    constexpr double tie = 0.0005;
    const double slower = trial.seconds() / winner.seconds() - 1;
    if (slower < tie) return "As fast, within 0.05%";
    using Delays = LayoutTrial::Delays;
    constexpr std::pair<double Delays::*, std::string_view> causes[]{{&Delays::recomputation, "recomputation"},
                                                                     {&Delays::bubbles, "pipeline bubbles"},
                                                                     {&Delays::communication, "exposed communication"},
                                                                     {&Delays::host, "waiting for Python"}};
    double inKernels = trial.seconds() - winner.seconds();
    for (const auto& [delay, name] : causes) inKernels -= trial.delays.*delay - winner.delays.*delay;
    const auto growth = [&](const auto& cause) { return trial.delays.*cause.first - winner.delays.*cause.first; };
    const auto& [delay, name] = *std::ranges::max_element(causes, {}, growth);
    const std::string lead = fmt::format("{:.{}f}% slower", 100 * slower, slower < 0.0995 ? 1 : 0);
    if (inKernels > trial.delays.*delay - winner.delays.*delay)
        return fmt::format("{}: its busiest rank computes {} longer", lead, formatSeconds(inKernels));
    return fmt::format("{}: {} in {}", lead, formatSeconds(trial.delays.*delay), name);
}

}  // namespace

LayoutTrial tryLayout(const LayoutSpace& space, const ParallelLayout& layout, const LayoutRequest& request) {
    throwIfStopped(request.stop);
    const auto [rule, simulation] =
        RuleChooser(baselineOf(buildStep(space.graph(), space.setupOf(layout))), request).choose();
    Pace pace = paceOf(simulation);
    // A graph of fixed sizes does not name its batch.
    if (!pace.samplesPerSecond) {
        pace.samplesPerSecond = static_cast<double>(layout.globalBatch()) / simulation.evaluation.stepSeconds;
        if (const std::int64_t length = sequenceOf(simulation.step()); length > 0)
            pace.tokensPerSecond = *pace.samplesPerSecond * static_cast<double>(length);
    }
    return {layout,
            rule,
            std::make_shared<const Digest>(simulation.digest()),
            simulation.deviceUse().allocatedBytes,
            simulation.deviceUse().reservedBytes,
            simulation.step().modelStateBytes,
            delaysOf(simulation.evaluation),
            pace};
}

void rankTrials(std::vector<LayoutTrial>& trials) {
    std::ranges::sort(trials, {}, [](const LayoutTrial& trial) {
        return std::tuple(!trial.fits(), trial.fits() ? trial.seconds() : 0, trial.digest->demand(), trial.layout);
    });
    for (LayoutTrial& trial : trials) {
        if (!trial.fits()) {
            trial.whyItLoses = whyTooLarge(trial);
        } else {
            trial.whyItLoses = &trial == trials.data() ? "" : whySlower(trial, trials.front());
        }
    }
}

}  // namespace tidemark
