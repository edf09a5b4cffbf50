#pragma once

#include <unordered_map>
#include <unordered_set>

#include "analysis/ops/tracer.h"

namespace tidemark {

/// Megatron-LM's `main_grad`: a float32 gradient for each parameter, which is never freed.
class LastingGradients {
public:
    explicit LastingGradients(Tracer& tracer) : t_(tracer) {}

    Value of(Value parameter);

    std::vector<StorageId> placeholders;  ///< What else lasts through the step for their sake.

private:
    Tracer& t_;
    std::unordered_map<Value, Value> gradients_;
};

/// What a leaf has when its gradient arrives.
struct Accumulation {
    int microBatches = 1;                       ///< The step is the last of so many.
    bool wholeGradients = true;                 ///< Earlier ones were added up in `grad`, rather than in shards of it.
    std::shared_ptr<LastingGradients> lasting;  ///< If not null, what the gradients of parameters are added to.
};

/// What happens to a complete gradient, as in AccumulateGrad: it is added to an earlier one, adopted, or copied into
/// its leaf's layout.
class GradientPolicy {
public:
    GradientPolicy(Step& step, Tracer& tracer, Accumulation accumulation)
        : step_(step), t_(tracer), accumulation_(std::move(accumulation)) {}

    /// Sets the leaf's `grad`.
    void store(Value leaf, Value gradient);
    /// As `grad = None`: the next gradient starts anew.
    void release(Value leaf) { stored_.erase(leaf); }
    /// Its gradient is there before the step, and is added to.
    void neverRelease(Value leaf) { lasting_.insert(leaf); }
    Value of(Value leaf) const;  ///< Null if it has none.
    Values leaves() const;       ///< Those that have one, in the model's order.

    /// A backward pass sums into `grad`, so it must not find there what earlier passes stored.
    void beforeBackward();
    void afterBackward();

private:
    Value firstDense(Value leaf, Value gradient);
    Value firstSparse(Value gradient);

    Step& step_;
    Tracer& t_;
    Accumulation accumulation_;
    std::unordered_map<Value, Value> stored_;  ///< By leaf.
    std::unordered_set<Value> lasting_;
};

}  // namespace tidemark
