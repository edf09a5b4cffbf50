#pragma once

#include "analysis/placement/mixtures.h"

namespace tidemark {

/// What can be shared out in a graph, found from what its operators do with their dimensions.
struct Structure {
    explicit Structure(const Graph& graph);

    AxisFollower axes;
    /// The heads of each attention and the inner width of each feed-forward layer, from the linear layers that make
    /// them to those that sum over them. No two have a tensor in common.
    std::vector<Reach> blocks;
    std::vector<Mixture> mixtures;
    std::vector<OpId> fusedAttentions;
    std::vector<Axis> queries;  ///< The tokens of each attention's queries.
};

/// The label of the symbol that is this axis's size; empty if that is fixed or a formula.
std::string labelOfAxis(const Graph& graph, const Axis& axis);

}  // namespace tidemark
