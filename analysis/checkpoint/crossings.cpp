#include "analysis/checkpoint/crossings.h"

#include <algorithm>

namespace tidemark {

int stageOf(const Stages& stages, int kernel) {
    const auto stage = std::ranges::upper_bound(stages, kernel, {}, [](const Stage& s) { return s.kernels.end; });
    return std::min<int>(stage - stages.begin(), stages.size() - 1);
}

Crossings::Crossings(const Step& step, const Stages& stages) : step_(step), places_(step.storages.size()) {
    for (int stage = 0; stage < std::ssize(stages); ++stage) {
        for (int kernel = stages[stage].kernels.begin; kernel < stages[stage].kernels.end; ++kernel) {
            if (!step.isForward(kernel)) continue;
            for (const StorageId output : step.kernels[kernel].outputs) places_[output] = {stage + 1, stage + 1};
            for (const StorageId read : step.kernels[kernel].reads)
                if (places_[read].begin > 0) places_[read].end = stage + 1;
        }
    }
}

Range Crossings::placesOf(int kernel) const {
    Range widest;
    for (const StorageId output : step_.kernels[kernel].outputs)
        if (places_[output].size() > widest.size()) widest = places_[output];
    return widest;
}

std::vector<CutBytes> cutBytesOf(const Step& step, const Stages& stages, const Evaluation& evaluation) {
    const Crossings crossings(step, stages);
    std::vector<CutBytes> cuts(stages.size() + 1);
    const auto add = [&](StorageId storage, Bytes CutBytes::*sum) {
        const Range places = crossings.placesOf(storage);
        if (places.empty()) return;
        cuts[places.begin].*sum += step.storages[storage].bytes;
        cuts[places.end].*sum -= step.storages[storage].bytes;
    };
    for (const StorageId storage : step.storages.ids()) add(storage, &CutBytes::crossing);
    for (const Lifetime& life : evaluation.schedule.lifetimes)
        if (life.storage && life.category == Category::Saved && evaluation.outlastsForward(life))
            add(life.storage, &CutBytes::held);
    for (std::size_t place = 1; place < cuts.size(); ++place) {
        cuts[place].crossing += cuts[place - 1].crossing;
        cuts[place].held += cuts[place - 1].held;
    }
    return cuts;
}

}  // namespace tidemark
