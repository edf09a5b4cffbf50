#include "analysis/simulation/rank_loads.h"

#include <fmt/format.h>

#include <numeric>

#include "analysis/memory/in_flight.h"
#include "analysis/memory/pipeline_time.h"
#include "analysis/memory/ranks.h"
#include "analysis/pipeline/layers.h"
#include "analysis/tasks/pipeline.h"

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
    const std::vector<int> peakRuns = peakRunsByRank(evaluation);
    for (const int run : peakRuns) {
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
    for (const PipelineRun::Stage& stage : pipeline.stages) {
        RankLoad& load = loads[stage.rank];
        const int run = simulation.budgetBytes() ? peakRuns[stage.rank] : load.use.fullestRun;
        load.layers.push_back(stage.layers);
        Bytes& ofOthers = load.ofOthers.emplace_back(0);
        for (const Lifetime& lifetime : evaluation.schedule.lifetimes)
            ofOthers += lifetime.storage == stage.inFlight && lifetime.isOnDeviceAt(run) ? lifetime.bytes : 0;
    }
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

Schedule shownScheduleOf(const Simulation& simulation) {
    if (!simulation.step().pipeline) return simulation.evaluation.schedule;
    return schedulesOfRanks(simulation.step(), simulation.evaluation.schedule)[shownRankOf(simulation)];
}

std::vector<int> balancedStageLayers(const Simulation& simulation) {
    const Step& step = simulation.step();
    if (!step.pipeline || step.pipeline->stagesPerRank() > 1) return {};
    // Each layer is an item, the first with what comes before it. What follows the last is one more.
    const std::vector<CallId> layers = layersOf(*step.graph);
    std::vector<double> seconds(layers.size() + 1, 0), ofStages(step.pipeline->stages.size(), 0);
    for (const Run run : simulation.evaluation.schedule.runs) {
        const Kernel& kernel = step.kernels[run.kernel];
        if (kernel.phase == Phase::Update || !kernel.op) continue;
        const auto isBefore = [&](CallId layer) { return step.graph->calls[layer].ops.end <= kernel.op.value; };
        seconds[std::ranges::partition_point(layers, isBefore) - layers.begin()] += kernel.seconds;
        ofStages[run.rank] += kernel.seconds;
    }
    const std::vector<Bytes> traffic(seconds.size(), 0);
    if (ofStages.size() > seconds.size()) return {};
    std::vector<int> counts;
    int begin = 0;
    double slowest = 0;
    for (const int end : balancedCuts(seconds, traffic, static_cast<int>(ofStages.size()), 0)) {
        slowest = std::max(slowest, std::accumulate(seconds.begin() + begin, seconds.begin() + end, 0.0));
        counts.push_back(end - begin);
        begin = end;
    }
    --counts.back();
    return slowest * (1 + pipelineTolerance) < std::ranges::max(ofStages) ? counts : std::vector<int>();
}

}  // namespace tidemark
