#include "analysis/memory/pipeline_time.h"

#include "analysis/memory/ranks.h"
#include "analysis/step/collective.h"

namespace tidemark {
namespace {

std::vector<double> ofStretches(std::span<const double> values, const std::vector<Range>& stretches) {
    std::vector<double> some;
    for (const Range runs : stretches) some.insert(some.end(), values.begin() + runs.begin, values.begin() + runs.end);
    return some;
}

/// Times one rank after another, as if no other kept it waiting.
struct RankTimer {
    RankTimer(const Step& timed, std::span<const Run> all, std::span<const double> device, std::span<const double> host)
        : step(timed), runs(all), seconds(device), hostSeconds(host), stretches(all), passes(passRunsOf(timed, all)) {}

    /// Adds the collectives that are kernels to `load`.
    PipelineTimes::Work kernelsOf(Range pass, LaneLoad& load) const {
        PipelineTimes::Work work;
        for (int run = pass.begin; run < pass.end; ++run) {
            const Kernel& kernel = step.kernels[runs[run].kernel];
            work.seconds += seconds[run];
            if (isCollective(kernel)) {
                work.exposedSeconds += seconds[run];
                load.bytes += static_cast<double>(kernel.bytesMoved);
            } else if (recomputes(kernel, runs[run])) {
                work.recomputingSeconds += seconds[run];
            }
        }
        load.seconds += work.exposedSeconds;
        load.exposedSeconds += work.exposedSeconds;
        return work;
    }

    void addRank(std::span<const SideRun> sideRuns, PipelineTimes& times) const {
        const auto rank = static_cast<int>(times.ranks.size());
        std::vector<double> own = ofStretches(seconds, stretches.of(rank));
        std::vector<double> host = ofStretches(hostSeconds, stretches.of(rank));
        const LaneTimes last = runLanes(own, sideRuns, MicroBatch::Last, host);
        const int update = stretches.placeOn(rank, passes.front().backward.end);
        std::fill(own.begin() + update, own.end(), 0);
        std::fill(host.begin() + update, host.end(), 0);
        const LaneTimes earlier = runLanes(own, sideRuns, MicroBatch::Earlier, host);

        // Between its kernels a rank waits for links or for its host.
        const double forLinks = earlier.lanes.communication().exposedSeconds;
        const double linkShare = forLinks > 0 ? forLinks / earlier.lanes.exposedSeconds() : 0;
        const auto timeAt = [&](int run) {
            const int place = stretches.placeOn(rank, run);
            return place == 0 ? 0 : place == update ? earlier.microBatchSeconds : earlier.endSeconds[place - 1];
        };
        LaneLoads collectives;
        const auto workOf = [&](Range pass) {
            PipelineTimes::Work work = kernelsOf(pass, collectives[LaneKind::Peer]);
            const double taken = timeAt(pass.end) - timeAt(pass.begin);
            work.exposedSeconds += linkShare * std::max(0.0, taken - work.seconds);
            work.seconds = taken;
            return work;
        };
        for (std::size_t stage = rank; stage < passes.size(); stage += step.pipeline->ranks)
            times.stages[stage] = {workOf(passes[stage].forward), workOf(passes[stage].backward)};

        const int microBatches = microBatchesOf(step.setup);
        const double finish = std::max(0.0, last.microBatchSeconds - earlier.microBatchSeconds);
        const double reducing = std::clamp(last.lanes.communication().exposedSeconds - forLinks, 0.0, finish);
        PipelineTimes::Rank added{.finish = {finish, reducing},
                                  .busySeconds = microBatches * earlier.microBatchSeconds + finish,
                                  .lanes = last.lanes};
        added.lanes.add(earlier.lanes, microBatches - 1);
        added.lanes.add(collectives, microBatches);
        times.ranks.push_back(added);
    }

    const Step& step;
    std::span<const Run> runs;
    std::span<const double> seconds, hostSeconds;
    RankStretches stretches;
    std::vector<PassRuns> passes;
};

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
    const RankTimer timer(step, runs, seconds, hostSeconds);
    PipelineTimes times{.stages = std::vector<PipelineTimes::Stage>(pipeline.stages.size())};
    for (const std::vector<SideRun>& own : sideRunsByRank(timer.stretches, runs, sideRuns)) timer.addRank(own, times);
    runPasses(pipeline, microBatchesOf(step.setup), times);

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
