#pragma once

#include "analysis/checkpoint/planner/archive.h"
#include "analysis/support/dice.h"

namespace tidemark {

/// Makes valid neighbours of one plan, mostly by changing the fate of something that is alive at its peak.
class Mutator {
public:
    Mutator(const SearchSpace& space, const PlanArchive& archive, std::vector<Lifetime> aliveAtPeak,
            std::uint64_t seed);

    BoundPlan mutate(BoundPlan plan);

private:
    int below(std::size_t count) { return random_.below(count); }
    int someKernel();
    void drop(BoundPlan& plan, int kernel, int depth);
    void hold(BoundPlan& plan);
    void wrap(BoundPlan& plan);
    void unwrap(BoundPlan& plan);
    void toggleKept(BoundPlan& plan, int kernel);
    void splice(BoundPlan& plan);

    const SearchSpace& space_;
    const Step& step_;
    const PlanArchive& archive_;
    std::vector<Lifetime> alive_;
    std::vector<Bytes> bytesUpTo_;
    Dice random_;
};

}  // namespace tidemark
