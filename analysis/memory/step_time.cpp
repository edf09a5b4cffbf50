#include "analysis/memory/step_time.h"

#include <algorithm>

#include "analysis/memory/pipeline_time.h"
#include "analysis/pricing/host_costs.h"
#include "analysis/step/collective.h"
#include "analysis/step/compilation.h"

namespace tidemark {
namespace {

/// All micro-batches, each starting when the one before has ended on every lane. `secondsOf(kernel, run)` prices a run
/// on the device, and `hostOf` on the host.
template <class Price, class HostPrice>
StepTime runMicroBatches(const Step& step, const std::vector<Run>& runs, const std::vector<SideRun>& sideRuns,
                         Price secondsOf, HostPrice hostOf) {
    std::vector<double> seconds(runs.size()), host(runs.size());
    for (std::size_t i = 0; i < runs.size(); ++i) {
        seconds[i] = secondsOf(step.kernels[runs[i].kernel], runs[i]);
        host[i] = hostOf(step.kernels[runs[i].kernel], runs[i]);
    }
    if (step.pipeline) return timePipeline(step, runs, sideRuns, seconds, host);
    StepTime time{runLanes(seconds, sideRuns, MicroBatch::Last, host)};
    time.stepSeconds = time.microBatchSeconds;
    const int earlierBatches = microBatchesOf(step.setup) - 1;
    if (earlierBatches == 0) return time;

    for (std::size_t i = 0; i < runs.size(); ++i) {
        if (step.kernels[runs[i].kernel].phase == Phase::Update) seconds[i] = host[i] = 0;
    }
    const LaneTimes earlier = runLanes(seconds, sideRuns, MicroBatch::Earlier, host);
    time.stepSeconds += earlierBatches * earlier.microBatchSeconds;
    time.lanes.add(earlier.lanes, earlierBatches);
    return time;
}

HostCosts::By launcherOf(const Kernel& kernel, Run run, bool recorded) {
    using enum HostCosts::By;
    if (!run.repeat) return recorded && kernel.phase == Phase::Forward ? Recorder : Model;
    if (!recorded) return Checkpoint;
    return run.dropped ? Drop : Region;
}

double hostSecondsOf(const Step& step, const HostCosts& host, Run run, bool recorded) {
    const Kernel& kernel = step.kernels[run.kernel];
    if (run.fused) return 0;
    const bool compiled = step.compilation && step.compilation->of(run.kernel).graph >= 0;
    return host.secondsOf(kernel, compiled ? HostCosts::By::Compiled : launcherOf(kernel, run, recorded));
}

/// Even if all the kernels that take the host longer than the device, and no others, are repeated several times.
bool hostStaysAhead(const Step& step) {
    constexpr int mostRepeats = 4;
    const HostCosts host(step);
    double lead = 0, leadOfUpdate = 0;
    for (const Kernel& kernel : step.kernels) {
        (kernel.phase == Phase::Update ? leadOfUpdate : lead) += kernel.seconds - host.secondsOf(kernel);
        if (kernel.phase != Phase::Forward) continue;
        const auto lagOf = [&](HostCosts::By launcher) {
            return std::max(0.0, host.secondsOf(kernel, launcher) - kernel.seconds);
        };
        lead -= host.secondsOf(kernel, HostCosts::By::Recorder) - host.secondsOf(kernel);
        lead -= std::max(lagOf(HostCosts::By::Drop), mostRepeats * lagOf(HostCosts::By::Region));
    }
    return lead + std::min(0.0, leadOfUpdate) >= 0;
}

/// Those that are kernels. The compute lane waits for them throughout.
LaneLoads loadOfCollectives(const Step& step, const std::vector<Run>& runs) {
    LaneLoads loads;
    LaneLoad& load = loads[LaneKind::Peer];
    for (const Run run : runs) {
        const Kernel& kernel = step.kernels[run.kernel];
        if (!isCollective(kernel)) continue;
        load.bytes += static_cast<double>(kernel.bytesMoved);
        load.exposedSeconds = load.seconds += kernel.seconds;
    }
    return loads;
}

}  // namespace

Bytes StepTime::sentBytes() const {
    return static_cast<Bytes>(std::min(lanes.communication().bytes, 0x1p62));
}

StepTime stepTimeOf(const Step& step, const Schedule& schedule) {
    double again = 0;
    const HostCosts host(step);
    StepTime time = runMicroBatches(
        step, schedule.runs, schedule.sideRuns,
        [&](const Kernel& kernel, Run run) {
            if (recomputes(kernel, run)) again += kernel.seconds;
            return kernel.seconds;
        },
        [&](const Kernel&, Run run) { return hostSecondsOf(step, host, run, schedule.recorded); });
    time.lanes.add(loadOfCollectives(step, schedule.runs),
                   1.0 * microBatchesOf(step.setup) / step.setup.pipelineParallel);
    time.recomputingSeconds = microBatchesOf(step.setup) * again / step.setup.pipelineParallel;
    time.recomputedSeconds = time.recomputingSeconds;
    if ((again > 0 || schedule.recorded) &&
        (!schedule.sideRuns.empty() || step.pipeline ||
         time.lanes[LaneKind::Host].seconds > time.stepSeconds - time.recomputingSeconds)) {
        std::vector<SideRun> unplanned = schedule.sideRuns;
        for (SideRun& side : unplanned) side.seconds = side.planned ? 0 : side.seconds;
        const StepTime without = runMicroBatches(
            step, schedule.runs, unplanned,
            [](const Kernel& kernel, Run run) { return recomputes(kernel, run) ? 0 : kernel.seconds; },
            [&](const Kernel& kernel, Run run) {
                return recomputes(kernel, run) ? 0 : hostSecondsOf(step, host, run, false);
            });
        time.recomputedSeconds = time.stepSeconds - without.stepSeconds;
    }
    return time;
}

RecomputationFloor::RecomputationFloor(const Step& step, const Schedule& plain)
    : microBatches_(step.pipeline ? 0 : microBatchesOf(step.setup)),
      exact_(!step.compilation && !step.pipeline && plain.sideRuns.empty() && hostStaysAhead(step)) {
    // In a pipeline any amount may fill a rank's bubbles.
    if (exact_ || step.pipeline) return;
    fillableSeconds_ = stepTimeOf(step, plain).lanes.exposedSeconds() -
                       microBatches_ * loadOfCollectives(step, plain.runs).exposedSeconds();
    if (plain.sideRuns.empty()) return;
    // Repeats come before the kernels that use saves, and a longer kernel never adds to the waiting. So no plan waits
    // less than a step in which each of those kernels outlasts all side runs together.
    double sideSeconds = 0;
    for (const SideRun& side : plain.sideRuns) sideSeconds += side.seconds;
    std::vector<double> padding(step.kernels.size(), 0);
    for (const Save& save : step.saves) {
        if (!save.use.empty()) padding[save.use.begin] = sideSeconds;
    }
    const StepTime padded = runMicroBatches(
        step, plain.runs, plain.sideRuns,
        [&](const Kernel& kernel, Run run) { return kernel.seconds + padding[run.kernel]; },
        [](const Kernel&, Run) { return 0.0; });
    fillableSeconds_ = std::max(0.0, fillableSeconds_ - padded.lanes.exposedSeconds());
}

double RecomputationFloor::addedSeconds(double repeatedSeconds) const {
    return std::max(0.0, microBatches_ * repeatedSeconds - fillableSeconds_);
}

}  // namespace tidemark
