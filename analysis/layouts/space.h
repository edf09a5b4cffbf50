#pragma once

#include "analysis/layouts/search.h"
#include "analysis/layouts/sketch.h"
#include "analysis/placement/degrees.h"

namespace tidemark {

struct LayoutCandidate {
    ParallelLayout layout;
    Sketch sketch;
};

/// The layouts that a model and a request allow.
class LayoutSpace {
public:
    /// Throws InputError if the setup has no layouts.
    LayoutSpace(const std::shared_ptr<const Graph>& graph, const Setup& setup, const LayoutRequest& request);

    /// Those that could fit. `setAside` counts the others that make up the global batch.
    std::vector<LayoutCandidate> candidatesOn(int ranks, std::map<std::string, int>& setAside) const;
    std::int64_t globalBatchOn(int ranks) const;
    Setup setupOf(const ParallelLayout& layout) const;
    const std::shared_ptr<const Graph>& graph() const { return whole_->step().graph; }
    /// What the tensors of one device may come to.
    Bytes room() const;

private:
    std::vector<int> choicesFor(std::string_view option, int ParallelLayout::*field, std::vector<int> all) const;
    std::vector<ParallelLayout> meshesOn(int ranks) const;
    std::vector<ParallelLayout> shardingsOf(ParallelLayout mesh) const;
    std::vector<ParallelLayout> schedulesOf(ParallelLayout sharded) const;
    std::string whyNot(const Setup& setup) const;

    const LayoutRequest& request_;
    ParallelLayout given_;
    Setup setup_;
    std::int64_t leastBatch_ = 1, mostBatch_ = 1, sequence_ = 0;
    BaselinePtr whole_;  ///< The smallest micro-batch on one device.
    Divisibility divisibility_;
    ModelOutline outline_;
};

}  // namespace tidemark
