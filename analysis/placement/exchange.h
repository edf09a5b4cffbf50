#pragma once

#include "analysis/ops/tracer.h"
#include "analysis/parallel/cluster.h"

namespace tidemark {

/// Runs collectives on activations, and records the opposite ones for backward. Rules keep copies of it.
class Exchange {
public:
    Exchange(Step& step, Tracer& tracer) : step_(&step), t_(&tracer) {}

    Tracer& tracer() const { return *t_; }
    const Setup& setup() const { return step_->setup; }

    // Among the tensor-parallel ranks.
    /// Each rank's part of a dimension, joined. Each rank then has a term of the gradient.
    Value gather(Value part, int dim) const;
    /// The same for a tensor whose gradient every rank works out in full.
    Value gatherResult(Value part, int dim, std::int64_t size) const;
    /// The sum of each rank's term: all of it, or the rank's part of a dimension.
    Value reduce(Value term) const;
    Value reduceScatter(Value term, int dim) const;
    /// The tensor itself, for layers that give each rank a term of its gradient.
    Value reduceInBackward(Value x) const;

    /// One kernel that autograd does not see, and that costs `times` such collectives.
    Values launch(Collective collective, Group group, Bytes whole, const Values& reads, std::vector<Layout> outputs,
                  int times = 1) const;
    /// Moves elements into or out of a collective's order, unseen by autograd.
    Value reorder(Value x, Layout layout) const;

private:
    Value allGathered(Value part, int dim, std::int64_t size) const;
    Value scattered(Value term, int dim) const;
    Value summed(Value term) const;
    /// NCCL joins and cuts the first dimension only, which in Megatron-LM is the sequence.
    bool reorders(int dim) const { return dim > 0 && setup().recipe != Recipe::Megatron; }

    Step* step_;
    Tracer* t_;
};

Bytes bytesOfLayout(const Layout& layout);

/// The same storage taken for a tensor of another shape, as a rank's own part of one that all have.
Value asPart(Tracer& t, Value x, const Shape& shape);

}  // namespace tidemark
