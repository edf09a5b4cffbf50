#pragma once

#include <map>
#include <set>

#include "analysis/ops/tracer.h"
#include "analysis/step/framework.h"

namespace tidemark {

/// How parameters are updated from their gradients.
struct UpdateRule {
    Optimizer optimizer = Optimizer::None;
    Masters masters = Masters::None;
    int shards = 1;  ///< This device updates one of so many parts of each parameter.
    bool clips = false;
    bool hasWideGradients = false;  ///< They are in float32 already, as the master weights need them.
    std::set<StorageId> wideState;  ///< The parameters for which an 8-bit optimizer keeps float32 state.
    /// DeepSpeed's way: it joins the gradients of a group into one tensor before it widens them.
    bool flattens = false;
    bool freesGradients = false;     ///< Once they are widened.
    std::int64_t groupElements = 0;  ///< If not 0, groups of so many of this device's elements are updated in turn.
};

/// Runs an optimizer's kernels, and adds its state for a parameter when it first meets it.
class Updater {
public:
    /// By parameter, and by the order in which the optimizer asks for it.
    using State = std::map<std::pair<StorageId, int>, Value>;

    Updater(Step& step, Tracer& tracer, UpdateRule rule) : step_(step), t_(tracer), rule_(std::move(rule)) {}

    /// Their `grad` must be complete.
    void update(const Values& parameters);
    const UpdateRule& rule() const { return rule_; }

private:
    Step& step_;
    Tracer& t_;
    UpdateRule rule_;
    State state_;
};

}  // namespace tidemark
