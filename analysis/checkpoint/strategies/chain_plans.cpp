#include "analysis/checkpoint/strategies/chain_plans.h"

#include <algorithm>
#include <cmath>

#include "analysis/checkpoint/strategies/chain_solver.h"
#include "analysis/checkpoint/strategies/marker_plans.h"
#include "analysis/checkpoint/strategies/stage_loads.h"

namespace tidemark {
namespace {

using Stretches = std::vector<Range>;

struct TableSize {
    int stages;
    int units;
};

/// The peak of the chain with every stage kept, or with each recomputed on its own.
Bytes chainPeak(std::span<const StageLoad> loads, bool recomputed) {
    Bytes held = 0, peak = 0;
    for (std::size_t index = 0; index < loads.size(); ++index) {
        const StageLoad& load = loads[index];
        peak = std::max(peak, held + load.backwardNeed + load.input + load.forwardNeed);
        held += recomputed && load.recomputable && index + 1 < loads.size() ? loads[index + 1].input : load.kept;
    }
    return peak;
}

/// In units of the memory between what is always held and `top`. Sizes that add up along the chain carry their
/// rounding error forward, so that it does not grow.
std::vector<ChainStage> inUnits(std::span<const StageLoad> loads, Bytes top, int units) {
    const Bytes base = std::ranges::min(loads, {}, &StageLoad::pending).pending;
    const double unit = std::max(1.0, static_cast<double>(top - base) / (units - 4));
    const auto round = [&](Bytes bytes) {
        return static_cast<int>(std::lround(std::min(static_cast<double>(bytes) / unit, 1e9)));
    };
    std::vector<ChainStage> chain;
    Bytes inputs = 0, kept = 0;
    for (const StageLoad& load : loads) {
        chain.push_back({static_cast<float>(load.forwardSeconds), round(inputs + load.input) - round(inputs),
                         round(kept + load.kept) - round(kept), round(load.forwardNeed),
                         round(load.backwardNeed - base), round(load.pending - base), load.recomputable,
                         load.joinsPrevious});
        inputs += load.input;
        kept += load.kept;
    }
    return chain;
}

/// Up to `count` of the solver's different answers for memory up to `top`, by rising memory.
std::vector<Stretches> solveUpTo(const Stages& stages, std::span<const StageLoad> loads, Bytes top, int units,
                                 int count, double lowBias, const std::stop_token& stop) {
    const ChainSolver solver(inUnits(loads, top, units), units, stop);
    std::vector<Stretches> all;
    for (int memory = 0; memory <= units; ++memory) {
        auto stretches = solver.solve(memory);
        if (!stretches) continue;
        for (Range& stretch : *stretches) {
            stretch = {loads[stretch.begin].stages.begin, loads[stretch.end - 1].stages.end};
        }
        if (isAffordable(stages, *stretches) && (all.empty() || all.back() != *stretches)) {
            all.push_back(std::move(*stretches));
        }
    }
    std::vector<Stretches> chosen;
    const int found = static_cast<int>(all.size());
    for (int pick = 0; pick < std::min(count, found); ++pick) {
        const double share = std::pow(pick / std::max(1.0, count - 1.0), lowBias);
        chosen.push_back(std::move(all[pick + std::lround(share * std::max(0, found - count))]));
        for (const StageLoad& load : loads) {
            for (int stage = load.stages.begin; load.split && stage < load.stages.end; ++stage) {
                chosen.back().push_back({stage, stage + 1});
            }
        }
    }
    return chosen;
}

/// Nesting pays below the peak of recomputing every stage, so that range gets the whole table.
std::vector<Stretches> deepStretches(const Stages& stages, std::span<const StageLoad> loads, TableSize size, int count,
                                     const std::stop_token& stop) {
    std::vector<Stretches> result;
    const auto addFrom = [&](bool split, int most) {
        const auto coarse = coarsen(loads, size.stages, split);
        const Bytes top = std::max(chainPeak(loads, true), chainPeak(coarse, true));
        std::ranges::move(solveUpTo(stages, coarse, top, size.units, most, 2, stop), std::back_inserter(result));
    };
    if (loads.size() > size.stages) addFrom(true, (count + 1) / 2);
    addFrom(false, count - static_cast<int>(result.size()));
    return result;
}

}  // namespace

std::vector<BoundPlan> chainPlans(const Step& step, const Stages& stages, int count) {
    std::vector<BoundPlan> plans;
    if (step.backward.empty() || stages.empty()) return plans;
    // The chain does not see the tensors that a stretch passes to much later stages; few markers are a hedge.
    std::vector<Stretches> all;
    const StageRevolver revolver(step, stages);
    for (int spare = 0; spare < count / 8; ++spare) {
        if (auto few = revolver.stretches(revolver.fewestSlots() + spare); isAffordable(stages, few))
            all.push_back(few);
    }
    std::ranges::move(
        deepStretches(stages, loadsOf(step, stages), {128, 640}, count - static_cast<int>(all.size()), {}),
        std::back_inserter(all));
    for (const Stretches& stretches : all) {
        BoundPlan plan = planOver(step, stages, stretches);
        if (std::ranges::find(plans, plan) == plans.end()) plans.push_back(std::move(plan));
    }
    return plans;
}

std::vector<Stretches> chainStretches(const Step& step, const Stages& stages, const std::stop_token& stop) {
    if (step.backward.empty() || stages.empty()) return {};
    constexpr TableSize size{176, 1200};
    const int count = std::clamp(2'000'000 / static_cast<int>(step.kernels.size()), 48, size.units);
    const auto loads = loadsOf(step, stages);
    auto result = deepStretches(stages, loads, size, count, stop);
    const auto coarse = coarsen(loads, size.stages, false);
    std::ranges::move(solveUpTo(stages, coarse, chainPeak(loads, false), size.units, count, 1, stop),
                      std::back_inserter(result));
    return result;
}

}  // namespace tidemark
