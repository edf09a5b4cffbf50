#pragma once

#include "analysis/checkpoint/frontier.h"
#include "analysis/memory/evaluation.h"
#include "analysis/memory/offload.h"

// Choosing which of the tensors that a plan holds go to the host, and beside which module each is copied.
namespace tidemark {

/// Copies take the link in the order in which their tensors are made. Each is given the first stage by whose end it is
/// done, and from whose backward pass it gets back in time.
class OffloadPacer {
public:
    /// Leaves aside what the plan offloads already.
    OffloadPacer(const Step& step, const Stages& stages, BoundPlan plan);

    /// The kernels whose tensors the plan holds, and that are large enough to be worth a copy.
    std::vector<int> candidates() const;

    /// Offloads all of `fixed`, and of `optional` the earliest that the link has time for. With a `haste` above 1 it is
    /// taken to be so much faster than it is, and the step waits. Both lists are ascending.
    BoundPlan fill(std::span<const int> fixed, std::span<const int> optional, double haste = 1,
                   Bytes most = INT64_MAX) const;

private:
    const Stage* stageFor(int kernel, double copiedAt, double seconds) const;

    const Step& step_;
    BoundPlan plan_;
    Evaluation evaluation_;
    HeldTensors held_;
    std::vector<const Stage*> stages_;  ///< Those that backward enters as modules.
};

/// Offloads the tensors that some forward kernels make, as far as the plan holds them, beside what it offloads already.
BoundPlan offloading(const Step& step, const Stages& stages, const BoundPlan& plan, Range kernels);

/// A frontier of recomputation, with the plans that offloading improves on replaced. Nothing is proven of the result.
Frontier withOffloads(const Step& step, const Stages& stages, Frontier frontier, const std::stop_token& stop = {});

}  // namespace tidemark
