#pragma once

#include "analysis/step/step.h"

namespace tidemark {

/// Adds a ring's collectives to a step, with the copies into and out of their flat buffers. Calls come in the order
/// of issue. Each takes the whole buffer's bytes and the side run's place, and gives its number: -1 for no bytes.
class Collectives {
public:
    explicit Collectives(Step& step) : step_(step) {}

    int allGather(Bytes whole, SideRun place) { return ring("all_gather", 1, whole, place); }
    int reduceScatter(Bytes whole, SideRun place) { return ring("reduce_scatter", 1, whole, place); }
    /// A reduce-scatter and an all-gather in one.
    int allReduce(Bytes whole, SideRun place) { return ring("all_reduce", 2, whole, place); }
    int copyIn(Bytes whole, SideRun place) { return copy("copy_in", whole, place); }
    int copyOut(Bytes whole, SideRun place) { return copy("copy_out", whole, place); }
    /// This rank's part, in either direction.
    int overHostLink(std::string_view name, Bytes whole, SideRun side);

    /// No kernel makes it, but it lives while `kernels` run. A range from -1 is there before the step.
    void addBuffer(StorageRole role, Bytes bytes, Range kernels, std::string note);

private:
    int ring(std::string_view name, int rounds, Bytes whole, SideRun side);
    int copy(std::string_view name, Bytes whole, SideRun side);
    int add(SideRun side);

    Step& step_;
};

}  // namespace tidemark
