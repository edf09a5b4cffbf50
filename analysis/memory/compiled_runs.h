#pragma once

#include "analysis/memory/bound_plan.h"
#include "analysis/memory/schedule.h"
#include "analysis/step/compilation.h"

// What a plan comes to under torch.compile.
namespace tidemark {

/// A compiled backward computes each value at most once, when it first needs it. So a plan is a set of dropped kernels:
/// its own, those of its regions, and the partitioner's among `forward`.
BoundPlan dropsUnderCompile(const Step& step, const BoundPlan& plan, Range forward);

/// The plan, also naming the partitioner's kernels that its dropped ones depend on or lead to. It is simulated the
/// same, but a real partitioner, which cuts anew around what it is told, might have held those.
BoundPlan withAssumedDrops(const Step& step, BoundPlan plan);

/// Turns the lifetimes of single operators into those of inductor's buffers. A value that is computed within its
/// readers has no bytes, and its operands last until those have run. Reusable.
class BufferPlanner {
public:
    BufferPlanner(const Step& step, const Compilation& compilation);

    /// The schedule may lack the lifetimes of any storages, and the kernels outside `forward` and its backward pass.
    void place(Schedule& schedule, Range forward);
    /// Of the last schedule: the run whose result took this lifetime's place, or -1.
    int overwriterOf(int lifetime) const { return overwriters_[lifetime]; }

private:
    struct Use {
        int last = -1;  ///< The run during which it is last read from memory.
        bool byLibrary = false;
        bool byBackward = false;
        int copy = -1;   ///< Its latest lifetime that has yet to be placed.
        int whole = -1;  ///< The lifetime of a concatenation that reads it.
    };

    /// Gives the run by whose end it has been computed.
    int placeOutputs(Schedule& schedule, int run, Range forward);
    static void placeWithin(Schedule& schedule, int part, int whole);
    void overwriteOperands(Schedule& schedule);

    const Step& step_;
    const Compilation& compilation_;
    Table<StorageId, Use> uses_;
    std::vector<int> earlierCopies_, overwriters_;  ///< By lifetime.
    std::vector<Bytes> results_;                    ///< By run: a buffer that could take an operand's place.
};

}  // namespace tidemark
