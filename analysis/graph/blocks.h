#pragma once

#include "analysis/graph/graph.h"

namespace tidemark {

/// The model's repeated layers. A block has siblings of its own class, and is not merely a row of smaller blocks.
class RepeatedLayers {
public:
    explicit RepeatedLayers(const Graph& graph);

    bool isBlock(CallId id) const { return facts_[id].block; }
    bool holdsBlock(CallId id) const { return facts_[id].holdsBlock; }
    /// Those that lie in no other, in execution order.
    std::vector<CallId> outermost() const;
    std::vector<std::string> outermostPaths() const;  ///< Each module once.

private:
    struct Facts {
        int composites = 0;  ///< Children that have children.
        int longestRun = 0;  ///< The most of those that share a class, looking through plain containers.
        bool block = false;
        bool holdsBlock = false;
    };

    void classifyChildren(CallId parent);

    const Table<CallId, ModuleCall>& calls_;
    Table<CallId, Facts> facts_;
};

}  // namespace tidemark
