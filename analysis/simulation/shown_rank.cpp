#include "analysis/simulation/shown_rank.h"

#include "analysis/memory/ranks.h"

namespace tidemark {

Evaluation forShownRank(const Step& step, Evaluation evaluation) {
    if (!step.pipeline || step.setup.stage == 0) return evaluation;
    evaluation.peakRun = peakRunsByRank(evaluation)[step.setup.stage - 1];
    evaluation.peakBytes = evaluation.totalAt(evaluation.peakRun);
    return evaluation;
}

DeviceUse shownDeviceUseOf(const Step& step, const Evaluation& evaluation) {
    DeviceUse all = deviceUseOf(step, evaluation);
    if (!step.pipeline || step.setup.stage == 0) return all;
    DeviceUse shown = all.ranks[step.setup.stage - 1];
    shown.overheads = std::move(all.overheads);
    shown.ranks = std::move(all.ranks);
    return shown;
}

}  // namespace tidemark
