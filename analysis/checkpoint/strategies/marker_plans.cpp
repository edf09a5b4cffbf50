#include "analysis/checkpoint/strategies/marker_plans.h"

#include <algorithm>

#include "analysis/checkpoint/strategies/revolve.h"

namespace tidemark {

BoundPlan planOver(const Step& step, const Stages& stages, std::span<const Range> stretches) {
    BoundPlan plan;
    for (const Range stretch : stretches) {
        for (auto& region : regionsOver(step, stages, stretch)) plan.regions.push_back(std::move(region));
    }
    normalize(step, plan);
    return plan;
}

int markersHeld(const Step& step, const BoundPlan& plan) {
    struct Level {
        int end;
        int waiting;  ///< Its regions so far, and those before it in the levels around it.
    };
    std::vector<Level> levels{{step.forward.end + 1, 0}};
    int most = 0;
    for (const auto& region : plan.regions) {
        const Range kernels = kernelsOf(step, region);
        while (levels.back().end <= kernels.begin) levels.pop_back();
        const int before = levels.back().waiting++;
        most = std::max(most, before + 1);
        levels.push_back({kernels.end, before});
    }
    return most;
}

std::vector<Range> uniformStretches(const Stages& stages, int interval) {
    std::vector<Range> stretches;
    for (int begin = 0; interval < std::ssize(stages) - begin; begin += interval) {
        stretches.push_back({begin, begin + interval});
    }
    return stretches;
}

std::vector<Range> blockStretches(const Stages& stages) {
    const bool hasBlocks = std::ranges::any_of(stages, &Stage::isBlock);
    std::vector<Range> stretches;
    for (int stage = 0; stage < stages.size(); ++stage) {
        if (stages[stage].isBlock || !hasBlocks) stretches.push_back({stage, stage + 1});
    }
    return stretches;
}

StageRevolver::StageRevolver(const Step& step, const Stages& stages) {
    struct Joined {
        Range stages;
        Bytes saved = 0;
    };
    std::vector<Joined> all;
    Bytes heaviest = 0;
    for (int index = 0; index < stages.size(); ++index) {
        const Stage& stage = stages[index];
        if (!stage.recomputable()) continue;
        if (all.empty() || all.back().stages.end != index || !stage.joinsPrevious) all.push_back({{index, index}});
        ++all.back().stages.end;
        for (int save = stage.saves.begin; save < stage.saves.end; ++save) {
            const Storage& storage = step.storages[step.saves[save].storage];
            if (stage.kernels.contains(storage.creator)) all.back().saved += storage.bytes;
        }
        heaviest = std::max(heaviest, all.back().saved);
    }
    for (const Joined& joined : all) {
        if (joined.saved <= heaviest / 20) continue;
        const int first = static_cast<int>(steps_.size());
        runs_.push_back({first, first + joined.stages.size()});
        for (int stage = joined.stages.begin; stage < joined.stages.end; ++stage) steps_.push_back(stage);
    }
    breaks_ = std::max(0, static_cast<int>(runs_.size()) - 1);
}

std::vector<Range> StageRevolver::stretches(int slotCount) const {
    std::vector<Range> result;
    for (const Range stretch : revolveStretches(static_cast<int>(steps_.size()), slotCount - breaks_)) {
        for (const Range run : runs_) {
            const Range both{std::max(run.begin, stretch.begin), std::min(run.end, stretch.end)};
            if (!both.empty()) result.push_back({steps_[both.begin], steps_[both.end - 1] + 1});
        }
    }
    return result;
}

std::int64_t repeatedKernels(const Stages& stages, std::span<const Range> stretches) {
    std::int64_t kernels = 0;
    for (const Range stretch : stretches) kernels += kernelsOf(stages, stretch).size();
    return kernels;
}

bool isAffordable(const Stages& stages, std::span<const Range> stretches) {
    constexpr std::int64_t mostForwardPasses = 8, alwaysAffordable = 20'000;
    return stretches.empty() || repeatedKernels(stages, stretches) <=
                                    std::max(alwaysAffordable, mostForwardPasses * stages.back().kernels.end);
}

}  // namespace tidemark
