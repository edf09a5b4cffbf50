#include "analysis/simulation/rank_loads.h"

#include <fmt/format.h>

#include "analysis/memory/pipeline_time.h"
#include "analysis/memory/ranks.h"

namespace tidemark {

std::string RankLoad::layersText() const {
    std::vector<std::string> parts;
    for (const Range each : layers) {
        if (each.size() > 1) parts.push_back(fmt::format("{}–{}", each.begin, each.end - 1));
        if (each.size() == 1) parts.push_back(std::to_string(each.begin));
    }
    return parts.empty() ? "none" : fmt::to_string(fmt::join(parts, ", "));
}

std::vector<RankLoad> rankLoadsOf(const Simulation& simulation) {
    const Step& step = simulation.step();
    const Evaluation& evaluation = simulation.evaluation;
    if (!step.pipeline) return {};
    const PipelineRun& pipeline = *step.pipeline;
    std::vector<RankLoad> loads;
    for (const int run : peakRunsByRank(evaluation)) {
        const PipelineTimes::Rank& times = evaluation.pipeline->ranks[loads.size()];
        const DeviceUse& use = simulation.deviceUse().ranks[loads.size()];
        const HighWater peak(evaluation, run, evaluation.totalAt(run));
        const HighWater fullest = simulation.budgetBytes() ? peak : HighWater(evaluation, use);
        loads.push_back({.peak = peak,
                         .fullest = fullest,
                         .use = use,
                         .fits = fullest.bytes <= simulation.limit(),
                         .exposedSeconds = times.lanes.communication().exposedSeconds,
                         .idleSeconds = std::max(0.0, evaluation.stepSeconds - times.busySeconds)});
    }
    for (const PipelineRun::Stage& stage : pipeline.stages) loads[stage.rank].layers.push_back(stage.layers);
    std::vector<int> waiting(loads.size(), 0);
    for (const PipelineRun::Pass& pass : pipeline.passes) {
        const int rank = pipeline.stages[pass.stage].rank;
        waiting[rank] += pass.phase == Phase::Forward ? 1 : -1;
        loads[rank].inFlight = std::max(loads[rank].inFlight, waiting[rank]);
    }
    for (const Run run : evaluation.schedule.runs) {
        const Kernel& kernel = step.kernels[run.kernel];
        if (recomputes(kernel, run)) loads[run.rank].recomputingSeconds += microBatchesOf(step.setup) * kernel.seconds;
    }
    return loads;
}

int shownRankOf(const Simulation& simulation) {
    const Evaluation& evaluation = simulation.evaluation;
    return evaluation.schedule.runs[simulation.budgetBytes() ? evaluation.peakRun : simulation.deviceUse().fullestRun]
        .rank;
}

}  // namespace tidemark
