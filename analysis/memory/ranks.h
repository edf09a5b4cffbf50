#pragma once

#include <span>

#include "analysis/memory/schedule.h"

// A pipeline's schedule follows one micro-batch through all stages. Each run shows the memory of the rank that has it.
namespace tidemark {

/// The runs of each stage's two passes. Repeats go with the backward one.
struct PassRuns {
    Range forward, backward;

    Range in(Phase phase) const { return phase == Phase::Forward ? forward : backward; }
};

std::vector<PassRuns> passRunsOf(const Step& step, std::span<const Run> runs);

/// Where each rank's runs are. Without a pipeline there is one rank.
class RankStretches {
public:
    explicit RankStretches(std::span<const Run> runs);

    int ranks() const { return static_cast<int>(stretches_.size()); }
    const std::vector<Range>& of(int rank) const { return stretches_[rank]; }

    /// As `Lifetime::forEachStay`, but only within its rank's runs.
    template <class Visit>
    void forEachStay(const Lifetime& lifetime, Visit visit) const {
        if (ranks() <= 1) return lifetime.forEachStay(visit);
        lifetime.forEachStay([&](int first, int last) {
            for (const Range runs : stretches_[lifetime.rank]) {
                if (runs.overlaps({first, last + 1})) visit(std::max(first, runs.begin), std::min(last, runs.end - 1));
            }
        });
    }

    /// How many of a rank's runs come before this place.
    int placeOn(int rank, int place) const;

private:
    std::vector<std::vector<Range>> stretches_;
};

/// Each rank's side runs, placed among its own runs. One belongs with the side run that it follows, or else with the
/// run that waits for it, or else with the run before it.
std::vector<std::vector<SideRun>> sideRunsByRank(const RankStretches& stretches, std::span<const Run> runs,
                                                 std::span<const SideRun> sideRuns);

struct Evaluation;

/// By rank: the run at which it holds most.
std::vector<int> peakRunsByRank(const Evaluation& evaluation);

}  // namespace tidemark
