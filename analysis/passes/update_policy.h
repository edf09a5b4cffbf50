#pragma once

#include <memory>

#include "analysis/passes/gradient_policy.h"
#include "analysis/passes/update.h"

namespace tidemark {

/// When parameters are updated, and so how long their gradients live.
class UpdatePolicy {
public:
    virtual ~UpdatePolicy() = default;

    /// Within backward, as soon as the parameter's `grad` is stored.
    virtual void onGradient(Value parameter, GradientPolicy& gradients) = 0;
    /// After the last backward pass.
    virtual void finish() = 0;
};

/// Begins a sharded rank's update with a kernel that takes no time: the instant at which the gradients are reduced and
/// their last buffer is alive.
void markReduction(const Step& step, Tracer& tracer);

std::unique_ptr<UpdatePolicy> updatePolicyFor(UpdateTime time, Step& step, Tracer& tracer, const UpdateRule& rule);

}  // namespace tidemark
