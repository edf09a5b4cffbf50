#pragma once

#include "analysis/memory/bound_plan.h"
#include "analysis/memory/schedule.h"

// Activations that wait for backward on the host. Only for a step of one round, whose forward kernels are its first
// runs.
namespace tidemark {

/// The activations that a schedule holds from forward to backward, and when it needs them again.
class HeldTensors {
public:
    struct Held {
        int lifetime = -1;
        int neededAt = 0;  ///< The run that waits for it.
    };

    HeldTensors(const Step& step, const Schedule& schedule);

    /// The first output of a forward kernel; null if that is not held.
    const Held* of(int kernel) const;
    /// The run at which backward enters a call, before what is recomputed for it.
    int entryOf(CallId call) const { return entries_[step_.graph->calls[call].ops.end]; }

private:
    const Step& step_;
    Table<StorageId, Held> held_;
    std::vector<int> entries_;  ///< By operator: the first run that serves the backward pass of an earlier one.
};

/// Of the activations that the schedule offloads.
Bytes offloadedBytes(const Schedule& schedule);
/// Those that only the host has, at each run. Empty if there are none.
std::vector<Bytes> offloadedByRun(const Schedule& schedule);

double secondsOverHostLink(const Device& device, Bytes bytes);

/// Takes the tensors off the device, and adds their copies. One that the schedule does not hold is left alone.
void addOffloads(const Step& step, const BoundPlan& plan, Schedule& schedule);

/// The plan without the offloads that its schedule left alone.
BoundPlan withoutIdleOffloads(const Step& step, BoundPlan plan, const Schedule& schedule);

}  // namespace tidemark
