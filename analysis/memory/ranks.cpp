#include "analysis/memory/ranks.h"

#include "analysis/memory/evaluation.h"
#include "analysis/step/pipeline_run.h"

namespace tidemark {

std::vector<PassRuns> passRunsOf(const Step& step, std::span<const Run> runs) {
    std::vector<int> placeOf(step.kernels.size() + 1, 0);
    for (int run = 0; run < std::ssize(runs); ++run) {
        if (!runs[run].repeat) placeOf[runs[run].kernel + 1] = run + 1;
    }
    for (std::size_t kernel = 1; kernel < placeOf.size(); ++kernel)
        placeOf[kernel] = std::max(placeOf[kernel], placeOf[kernel - 1]);
    std::vector<PassRuns> passes;
    for (const PipelineRun::Stage& stage : step.pipeline->stages) {
        passes.push_back({{placeOf[stage.forward.begin], placeOf[stage.forward.end]},
                          {placeOf[stage.backward.begin], placeOf[stage.backward.end]}});
    }
    return passes;
}

RankStretches::RankStretches(std::span<const Run> runs) {
    for (int begin = 0, end = 0; begin < std::ssize(runs); begin = end) {
        const int rank = runs[begin].rank;
        while (end < std::ssize(runs) && runs[end].rank == rank) ++end;
        if (rank >= ranks()) stretches_.resize(rank + 1);
        stretches_[rank].push_back({begin, end});
    }
}

int RankStretches::placeOn(int rank, int place) const {
    int before = 0;
    for (const Range runs : stretches_[rank]) before += std::clamp(place - runs.begin, 0, runs.size());
    return before;
}

std::vector<std::vector<SideRun>> sideRunsByRank(const RankStretches& stretches, std::span<const Run> runs,
                                                 std::span<const SideRun> sideRuns) {
    std::vector<std::vector<SideRun>> ofRanks(stretches.ranks());
    std::vector<std::pair<int, int>> homes;  // Of each side run: its rank, and its number there.
    for (SideRun side : sideRuns) {
        const int anchor = side.before >= 0 ? side.before : side.at - 1;
        int rank = runs[std::clamp(anchor, 0, static_cast<int>(runs.size()) - 1)].rank;
        if (side.follows >= 0) std::tie(rank, side.follows) = homes[side.follows];
        side.at = stretches.placeOn(rank, side.at);
        if (side.before >= 0) side.before = stretches.placeOn(rank, side.before);
        homes.emplace_back(rank, static_cast<int>(ofRanks[rank].size()));
        ofRanks[rank].push_back(side);
    }
    return ofRanks;
}

std::vector<int> peakRunsByRank(const Evaluation& evaluation) {
    const RankStretches stretches(evaluation.schedule.runs);
    std::vector<int> peaks(stretches.ranks());
    for (int rank = 0; rank < stretches.ranks(); ++rank) {
        Bytes highest = -1;
        for (const Range runs : stretches.of(rank)) {
            for (int run = runs.begin; run < runs.end; ++run) {
                if (const Bytes total = evaluation.totalAt(run); total > highest)
                    std::tie(highest, peaks[rank]) = std::pair(total, run);
            }
        }
    }
    return peaks;
}

}  // namespace tidemark
