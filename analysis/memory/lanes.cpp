#include "analysis/memory/lanes.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <utility>

namespace tidemark {
namespace {

/// Runs are issued in an order in which each waits only for earlier ones, so one sweep places them all.
class LaneSweep {
public:
    LaneSweep(std::span<const double> kernelSeconds, std::span<const SideRun> sideRuns, MicroBatch batch,
              std::span<const double> issued = {})
        : kernelSeconds_(kernelSeconds), issued_(issued), sideRuns_(sideRuns), batch_(batch) {
        times_.startSeconds.resize(kernelSeconds.size());
        times_.endSeconds.resize(kernelSeconds.size());
        times_.sideRunTimes.resize(sideRuns.size());
    }

    LaneTimes run() {
        for (int side = 0; side < std::ssize(sideRuns_); ++side) {
            if (batch_ == MicroBatch::Earlier && !sideRuns_[side].everyMicroBatch) continue;
            runKernelsUntil(sideRuns_[side].at);
            issue(side);
        }
        runKernelsUntil(static_cast<int>(kernelSeconds_.size()));
        for (const LaneKind lane : laneKinds) stallUntil(freeAt(lane), lane);
        times_.microBatchSeconds = freeAt(LaneKind::Compute);
        return std::move(times_);
    }

private:
    double& freeAt(LaneKind lane) { return freeAt_[static_cast<std::size_t>(lane)]; }

    void stallUntil(double time, LaneKind cause) {
        double& clock = freeAt(LaneKind::Compute);
        if (time <= clock) return;
        times_.lanes[cause].exposedSeconds += time - clock;
        clock = time;
    }

    void stallFor(int side) { stallUntil(times_.sideRunTimes[side].end, sideRuns_[side].lane); }

    void runKernelsUntil(int end) {
        while (nextKernel_ < end) {
            for (; !awaited_.empty() && awaited_.top().first <= nextKernel_; awaited_.pop())
                stallFor(awaited_.top().second);
            const int nextWait = awaited_.empty() ? end : std::min(end, awaited_.top().first);
            double clock = freeAt(LaneKind::Compute);
            for (int run = nextKernel_; run < nextWait; ++run) {
                if (!issued_.empty() && issued_[run] > clock) {
                    times_.lanes[LaneKind::Host].exposedSeconds += issued_[run] - clock;
                    clock = issued_[run];
                }
                times_.startSeconds[run] = clock;
                clock += kernelSeconds_[run];
                times_.endSeconds[run] = clock;
            }
            freeAt(LaneKind::Compute) = clock;
            nextKernel_ = nextWait;
        }
    }

    void issue(int index) {
        const SideRun& side = sideRuns_[index];
        double ready = nextKernel_ > 0 ? times_.endSeconds[nextKernel_ - 1] : 0;
        if (side.follows >= 0) {
            if (side.lane == LaneKind::Compute) stallFor(side.follows);
            ready = std::max(ready, times_.sideRunTimes[side.follows].end);
        }
        const double start = std::max(ready, freeAt(side.lane));
        freeAt(side.lane) = start + side.seconds;
        times_.sideRunTimes[index] = {start, start + side.seconds};
        times_.lanes[side.lane].bytes += static_cast<double>(side.bytes);
        times_.lanes[side.lane].seconds += side.seconds;
        if (side.before >= 0) awaited_.emplace(side.before, index);
    }

    using Wait = std::pair<int, int>;  // A kernel run, and the side run that it waits for.

    std::span<const double> kernelSeconds_;
    std::span<const double> issued_;  ///< When the host has launched each kernel; empty if that is always in time.
    std::span<const SideRun> sideRuns_;
    MicroBatch batch_;
    LaneTimes times_;
    std::array<double, laneKinds.size()> freeAt_{};
    std::priority_queue<Wait, std::vector<Wait>, std::greater<>> awaited_;
    int nextKernel_ = 0;
};

}  // namespace

void LaneLoads::add(const LaneLoads& other, double times) {
    for (const LaneKind lane : laneKinds) {
        LaneLoad& load = (*this)[lane];
        load.bytes += times * other[lane].bytes;
        load.seconds += times * other[lane].seconds;
        load.exposedSeconds += times * other[lane].exposedSeconds;
    }
}

double LaneLoads::exposedSeconds() const {
    double seconds = 0;
    for (const LaneLoad& load : all) seconds += load.exposedSeconds;
    return seconds;
}

LaneLoad LaneLoads::communication() const {
    const LaneLoad &link = (*this)[LaneKind::Link], &peer = (*this)[LaneKind::Peer];
    return {link.bytes + peer.bytes, link.seconds + peer.seconds, link.exposedSeconds + peer.exposedSeconds};
}

LaneTimes runLanes(std::span<const double> kernelSeconds, std::span<const SideRun> sideRuns, MicroBatch batch,
                   std::span<const double> hostSeconds) {
    LaneTimes times = LaneSweep(kernelSeconds, sideRuns, batch).run();
    const double hostTotal = std::accumulate(hostSeconds.begin(), hostSeconds.end(), 0.0);
    if (hostTotal > times.microBatchSeconds) {
        std::vector<double> issued(hostSeconds.size());
        std::partial_sum(hostSeconds.begin(), hostSeconds.end(), issued.begin());
        // In a loop, the host begins the next step while the device finishes this one.
        const double lead = LaneSweep(kernelSeconds, sideRuns, batch, issued).run().microBatchSeconds - hostTotal;
        for (double& time : issued) time -= lead;
        times = LaneSweep(kernelSeconds, sideRuns, batch, issued).run();
    }
    times.lanes[LaneKind::Host].seconds += hostTotal;
    return times;
}

}  // namespace tidemark
