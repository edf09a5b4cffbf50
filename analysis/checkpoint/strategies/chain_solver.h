#pragma once

#include <cstddef>
#include <optional>
#include <stop_token>
#include <vector>

#include "analysis/support/id.h"

namespace tidemark {

/// One stage of a chain, with memory in whole units. The stage's own input is always counted by whoever holds it.
struct ChainStage {
    float forward = 0;     ///< The time to run it again.
    int input = 0;         ///< Held by a marker before it.
    int kept = 0;          ///< Held from its forward to its backward if it is not recomputed, its output included.
    int forwardNeed = 0;   ///< While it runs and keeps nothing.
    int backwardNeed = 0;  ///< While it is differentiated, gradients included.
    int pending = 0;       ///< The gradients that wait when its backward is next.
    bool recomputable = true;
    bool joinsPrevious = true;  ///< Whether one stretch can span the previous stage and this one.
};

/// The least recomputation for a chain at every memory size up to a limit, among schedules that hold a value until
/// its backward has used it. Takes time stages^3 x units and memory stages^2 x units.
class ChainSolver {
public:
    ChainSolver(std::vector<ChainStage> chain, int units, const std::stop_token& stop = {});

    /// The stretches of stages to recompute, outer before inner; nothing if no schedule fits in `memory` units.
    std::optional<std::vector<Range>> solve(int memory) const;

private:
    std::size_t rowStart(int first, int last) const;
    float extra(int first, int last, int memory) const;
    void fillRow(int first, int last);

    std::vector<ChainStage> chain_;
    std::vector<int> reach_;  ///< Where the longest stretch that starts at each stage ends.
    int units_;
    int stride_;
    std::vector<float> table_;  ///< Recomputation time by first stage, last stage and memory.
};

}  // namespace tidemark
