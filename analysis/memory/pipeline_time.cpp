#include "analysis/memory/pipeline_time.h"

#include <numeric>

#include "analysis/memory/ranks.h"

namespace tidemark {
namespace {

std::vector<double> ofStretches(std::span<const double> values, const std::vector<Range>& stretches) {
    std::vector<double> some;
    for (const Range runs : stretches) some.insert(some.end(), values.begin() + runs.begin, values.begin() + runs.end);
    return some;
}

/// Each pass starts when its rank is free and its micro-batch has left the stage before.
void runPasses(const PipelineRun& pipeline, int microBatches, PipelineTimes& times) {
    std::vector<double> arrivals(microBatches, 0);
    times.starts.reserve(pipeline.passes.size());
    for (const PipelineRun::Pass& pass : pipeline.passes) {
        double& free = times.ranks[pipeline.stages[pass.stage].rank].passesEnd;
        const double start = times.starts.emplace_back(std::max(free, arrivals[pass.microBatch]));
        free = arrivals[pass.microBatch] = start + times.stages[pass.stage].in(pass.phase).seconds;
    }
}

double endOfRank(const PipelineTimes::Rank& rank) {
    return rank.passesEnd + rank.finish.seconds;
}

}  // namespace

StepTime timePipeline(const Step& step, std::span<const Run> runs, std::span<const SideRun> sideRuns,
                      std::span<const double> seconds, std::span<const double> hostSeconds) {
    const PipelineRun& pipeline = *step.pipeline;
    const int microBatches = microBatchesOf(step.setup);
    const RankStretches stretches(runs);
    const std::vector<PassRuns> passes = passRunsOf(step, runs);
    const std::vector<std::vector<SideRun>> sideRunsOf = sideRunsByRank(stretches, runs, sideRuns);
    PipelineTimes times{.stages = std::vector<PipelineTimes::Stage>(passes.size())};
    for (int rank = 0; rank < pipeline.ranks; ++rank) {
        std::vector<double> own = ofStretches(seconds, stretches.of(rank));
        std::vector<double> host = ofStretches(hostSeconds, stretches.of(rank));
        const LaneTimes last = runLanes(own, sideRunsOf[rank], MicroBatch::Last, host);
        const int update = stretches.placeOn(rank, passes.front().backward.end);
        const double updateSeconds = std::accumulate(own.begin() + update, own.end(), 0.0);
        std::fill(own.begin() + update, own.end(), 0);
        std::fill(host.begin() + update, host.end(), 0);
        const LaneTimes earlier = runLanes(own, sideRunsOf[rank], MicroBatch::Earlier, host);

        const auto timeAt = [&](int place) {
            return place == 0 ? 0 : place == update ? earlier.microBatchSeconds : earlier.endSeconds[place - 1];
        };
        const auto workOf = [&](Range pass) {
            const int begin = stretches.placeOn(rank, pass.begin), end = stretches.placeOn(rank, pass.end);
            const double taken = timeAt(end) - timeAt(begin);
            return PipelineTimes::Work{taken, taken - std::accumulate(own.begin() + begin, own.begin() + end, 0.0)};
        };
        for (std::size_t stage = rank; stage < passes.size(); stage += pipeline.ranks)
            times.stages[stage] = {workOf(passes[stage].forward), workOf(passes[stage].backward)};
        const double finish = std::max(0.0, last.microBatchSeconds - earlier.microBatchSeconds);
        times.ranks.push_back({.finish = {finish, std::max(0.0, finish - updateSeconds)},
                               .busySeconds = microBatches * earlier.microBatchSeconds + finish,
                               .lanes = last.lanes});
        times.ranks.back().lanes.add(earlier.lanes, microBatches - 1);
    }
    runPasses(pipeline, microBatches, times);

    StepTime time{runLanes(seconds, sideRuns, MicroBatch::Last, hostSeconds)};
    const auto busiest = std::ranges::max_element(times.ranks, {}, &PipelineTimes::Rank::busySeconds);
    time.stepSeconds = endOfRank(std::ranges::max(times.ranks, {}, endOfRank));
    time.lanes = busiest->lanes;
    times.busiestRank = static_cast<int>(busiest - times.ranks.begin());
    times.bubbleSeconds = std::max(0.0, time.stepSeconds - busiest->busySeconds);
    time.pipeline = std::make_shared<const PipelineTimes>(std::move(times));
    return time;
}

std::vector<int> criticalPasses(const PipelineRun& pipeline, const PipelineTimes& times) {
    auto rank = static_cast<int>(std::ranges::max_element(times.ranks, {}, endOfRank) - times.ranks.begin());
    double reached = times.ranks[rank].passesEnd;
    int microBatch = -1;
    std::vector<int> path;
    for (int index = static_cast<int>(pipeline.passes.size()) - 1; index >= 0; --index) {
        const PipelineRun::Pass& pass = pipeline.passes[index];
        const bool isAwaited = pipeline.stages[pass.stage].rank == rank || pass.microBatch == microBatch;
        if (!isAwaited || times.starts[index] + times.stages[pass.stage].in(pass.phase).seconds != reached) continue;
        path.push_back(index);
        reached = times.starts[index];
        rank = pipeline.stages[pass.stage].rank;
        microBatch = pass.microBatch;
    }
    std::ranges::reverse(path);
    return path;
}

}  // namespace tidemark
