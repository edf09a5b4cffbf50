#pragma once

#include "analysis/placement/axes.h"

namespace tidemark {

/// One layer of routed experts: each token is copied to a row for each of its experts, the rows go through grouped
/// products, and each token's are added up.
struct Mixture {
    TensorId tokens;
    std::vector<OpId> products;
    std::vector<OpId> combining;  ///< From the last product to `result`, in order.
    TensorId result;              ///< The last product's own, if the adding up was not found.
    /// The products' parameters, and what is made from them. The first dimension of each is the experts.
    std::vector<TensorId> weights;
    std::int64_t experts = 0;
};

std::vector<Mixture> findMixtures(const Graph& graph, const AxisFollower& axes);

}  // namespace tidemark
