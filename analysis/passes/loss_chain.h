#pragma once

#include <algorithm>

#include "analysis/forward/program.h"

namespace tidemark {

/// The operators from a language model's head to its cross-entropy.
struct LossChain {
    OpId head;
    std::vector<OpId> between;  ///< Views, casts, scaling and soft-capping, in order.
    OpId loss;

    bool makesLogits(OpId op) const { return op == head || std::ranges::binary_search(between, op); }
    /// Leaves the work of all the others to the loss.
    void absorbInto(Program& program) const;
};

/// A cross-entropy of class numbers that gives one figure.
bool isPlainCrossEntropy(const Graph& graph, const Op& op);

/// Throws InputError, which begins with `refusal`, unless there is exactly one and nothing else reads its logits.
LossChain findLossChain(const Step& step, std::string_view refusal);

}  // namespace tidemark
