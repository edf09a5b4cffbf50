#pragma once

#include <map>

#include "analysis/forward/operator_runner.h"
#include "analysis/passes/update_policy.h"

namespace tidemark {

/// Updates parameters and clears their gradients where a recorded step does. The step is one of a loop, so what it
/// does not clear is still there when it begins.
class RecordedUpdates final : public UpdatePolicy {
public:
    RecordedUpdates(Step& step, OperatorRunner& runner, GradientPolicy& gradients, const UpdateRule& rule);

    void onGradient(Value /*parameter*/, GradientPolicy& /*gradients*/) override {}
    void finish() override;

    void update(const Op& op);
    void clear(const Op& op);
    Value gradientFor(const Op& op);

private:
    Updater& updaterFor(Optimizer optimizer);

    Step& step_;
    OperatorRunner& runner_;
    Tracer& t_;
    GradientPolicy& gradients_;
    UpdateRule rule_;
    std::map<Optimizer, Updater> updaters_;
    std::map<StorageId, int> firstCleared_;  ///< By leaf: the last kernel that the previous step's gradient sees.
};

}  // namespace tidemark
