#pragma once

#include "analysis/ops/rule.h"

namespace tidemark {

/// The operators from a language model's head to its cross-entropy.
struct LossChain {
    OpId head;
    std::vector<OpId> between;  ///< Views, casts, scaling and soft-capping, in order.
    OpId loss;

    bool makesLogits(OpId op) const;
};

/// Throws InputError, with the reason, if the graph's loss cannot be chunked.
LossChain findLossChain(const Graph& graph);

/// The head's operands as the first run of a chunk takes them.
struct HeadOperands {
    Values stored;  ///< Hidden states, weight and bias (or null).
    Values cached;  ///< The same, with autocast's cached copies in the place of trainable parameters.
    std::optional<DType> autocast;
};

/// Runs the whole chain as `tidemark.apply` does: a chunk of tokens at a time, each under a checkpoint.
Value runChunkedLoss(Step& step, const LossChain& chain, const HeadOperands& head, const Invocation& loss);

}  // namespace tidemark
