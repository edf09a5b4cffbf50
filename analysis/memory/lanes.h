#pragma once

#include <span>
#include <vector>

#include "analysis/step/side_run.h"

namespace tidemark {

enum class MicroBatch : std::uint8_t { Earlier, Last };

struct LaneLoad {
    double bytes = 0;           ///< Of its side runs.
    double seconds = 0;         ///< Likewise.
    double exposedSeconds = 0;  ///< How long the compute lane stands idle, waiting for this one.
};

struct LaneLoads {
    std::array<LaneLoad, laneKinds.size()> all;

    LaneLoad& operator[](LaneKind lane) { return all[static_cast<std::size_t>(lane)]; }
    const LaneLoad& operator[](LaneKind lane) const { return all[static_cast<std::size_t>(lane)]; }
    void add(const LaneLoads& other, double times);
    double exposedSeconds() const;
    LaneLoad communication() const;  ///< The lanes to other devices together.
};

/// When the runs of one micro-batch start and end.
struct LaneTimes {
    struct Interval {
        double start = 0, end = 0;
    };

    std::vector<double> startSeconds, endSeconds;  ///< By kernel run.
    std::vector<Interval> sideRunTimes;            ///< Empty intervals for those that this micro-batch lacks.
    double microBatchSeconds = 0;                  ///< Until every lane has ended.
    LaneLoads lanes;
};

/// Each run starts as soon as its lane is free and all that it waits for has ended. `hostSeconds` is how long
/// the host takes to issue each kernel. It runs ahead freely, so kernels wait for it only if it takes longer in all.
LaneTimes runLanes(std::span<const double> kernelSeconds, std::span<const SideRun> sideRuns,
                   MicroBatch batch = MicroBatch::Last, std::span<const double> hostSeconds = {});

}  // namespace tidemark
