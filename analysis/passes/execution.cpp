#include "analysis/passes/execution.h"

#include <algorithm>
#include <utility>

#include "analysis/forward/forward.h"
#include "analysis/graph/arguments.h"
#include "analysis/graph/step_calls.h"
#include "analysis/passes/recorded_updates.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

class Execution {
public:
    explicit Execution(Draft& draft)
        : step_(draft.step),
          t_(draft.tracer),
          runner_(step_, t_, draft.program),
          gradients_(step_, t_, draft.accumulation),
          update_(updatePolicyFor(draft.updateTime, step_, t_, draft.updateRule)) {
        if (!recordsUpdates(*step_.graph)) return;
        auto recorded = std::make_unique<RecordedUpdates>(step_, runner_, gradients_, draft.updateRule);
        recorded_ = recorded.get();
        update_ = std::move(recorded);
    }

    void run() {
        Leftovers leftovers = runForward(step_, runner_, [&](const Op& op) { runStepCall(op); });
        Values outputs;
        for (const TensorId id : step_.graph->outputs) outputs.push_back(runner_.valueOf(id));
        if (runsOnAccelerate(step_.setup) && t_.numerics.autocast) widen(outputs, leftovers.returned);
        const Values losses = lossesAmong(outputs);
        step_.forward = {0, t_.now()};
        if (step_.forward.empty()) refuse("the graph does no work");
        backward(losses);
        close();
        holdRetained(leftovers);
        holdLeftovers(step_, t_, leftovers);
        t_.settleUnusedSaves();
    }

private:
    /// A recorded step has Accelerate's own casts.
    void widen(Values& outputs, Values& returned) {
        if (recorded_ != nullptr || !step_.backwardPasses.empty()) return;
        const int first = t_.now();
        const Values narrow = returned;
        for (Value& value : returned) {
            if (!isHalf(value->dtype)) continue;
            Value before = std::exchange(value, cast(t_, value, DType::Float32));
            std::ranges::replace(outputs, before, value);
        }
        t_.hold(narrow);
        t_.hold(returned);
        t_.makeOpaque(first);
    }

    void runStepCall(const Op& op) {
        if (op.type == backwardCall) {
            const auto* retains = argumentAs<Size>(op, "retain_graph");
            backward(lossesAmong(runner_.fetch(op.inputs)), retains != nullptr && retains->exported != 0);
        } else if (recorded_ == nullptr) {
            refuse("operator {} ({}) belongs in a captured step", op.name, op.type);
        } else if (op.type == gradientCall) {
            runner_.bind(op.outputs.at(0), recorded_->gradientFor(op));
        } else if (op.type == clearCall) {
            recorded_->clear(op);
        } else if (!step_.backwardPasses.empty()) {
            const int begin = t_.now();
            t_.op = {};
            t_.phase = Phase::Update;
            recorded_->update(op);
            t_.phase = Phase::Forward;
            if (step_.backwardPasses.back().end != begin) step_.backwardPasses.push_back({begin, begin});
            step_.backwardPasses.back().end = t_.now();
        }
    }

    /// What `retain_graph` keeps lasts until another pass frees it, or else until the step ends.
    void holdRetained(Leftovers& leftovers) const {
        for (const auto& [save, pass] : retained_) {
            const Range use = step_.saves[save].use;
            const StorageId storage = step_.saves[save].storage;
            if (step_.storages[storage].creator >= 0)
                leftovers.held.push_back({storage, (pass.contains(use) ? t_.now() : use.end) - 1});
        }
    }

    /// The scalars among these results if there are any, or else the sum of each; but none that was a loss before.
    Values lossesAmong(const Values& results) {
        Values losses;
        if (step_.setup.mode != Mode::Train) return losses;
        for (Value result : results) {
            if (needsGrad(result) && std::ranges::count(losses, result) == 0) losses.push_back(result);
        }
        const bool hasScalar = std::ranges::any_of(losses, [](Value result) { return result->rank() == 0; });
        std::erase_if(losses, [&](Value result) {
            return (hasScalar && result->rank() > 0) || std::ranges::count(differentiated_, result) > 0;
        });
        for (Value& loss : losses) {
            if (recorded_ == nullptr) differentiated_.push_back(loss);
            if (!hasScalar) loss = sumAll(t_, loss);
            Storage& storage = step_.storages[loss->storage];
            if (storage.role == StorageRole::Activation) storage.role = StorageRole::Temporary;
        }
        return losses;
    }

    void backward(const Values& losses, bool retains = false) {
        if (losses.empty()) return;
        const int begin = t_.now();
        gradients_.beforeBackward();
        Values parameters;
        t_.differentiate(losses, retains, [&](Value leaf, Value gradient) {
            gradients_.store(leaf, gradient);
            if (step_.storages[leaf->storage].role != StorageRole::Weight) return;
            update_->onGradient(leaf, gradients_);
            parameters.push_back(leaf);
        });
        t_.hold(losses);
        for (Value parameter : parameters) parameter->grad = nullptr;
        gradients_.afterBackward();
        const Range pass = step_.backwardPasses.emplace_back(Range{begin, t_.now()});
        for (int save = 0; retains && save < std::ssize(step_.saves); ++save) {
            const Range use = step_.saves[save].use;
            if (!use.empty() && pass.contains(use)) retained_.emplace_back(save, pass);
        }
        t_.phase = Phase::Forward;
    }

    void close() {
        const std::vector<Range>& passes = step_.backwardPasses;
        const int begin = t_.now();
        step_.backward = passes.empty() ? Range{begin, begin} : Range{passes.front().begin, passes.back().end};
        if (passes.empty() && step_.setup.mode == Mode::Train) {
            if (!step_.setup.freeze.empty())
                refuse("nothing is left to train: every parameter that the output depends on is frozen");
            step_.assumptions.emplace_back("No output needs a gradient, so the step is the forward pass alone.");
        }
        t_.phase = Phase::Update;
        if (step_.setup.pipelineParallel == 1) markReduction(step_, t_);
        update_->finish();
        step_.update = {begin, t_.now()};
    }

    Step& step_;
    Tracer& t_;
    OperatorRunner runner_;
    GradientPolicy gradients_;
    std::unique_ptr<UpdatePolicy> update_;
    RecordedUpdates* recorded_ = nullptr;          ///< `update_`, if the graph says when to update.
    std::vector<std::pair<int, Range>> retained_;  ///< Saves, each with the pass that did not free it.
    Values differentiated_;
};

}  // namespace

void execute(Draft& draft) {
    Execution(draft).run();
}

}  // namespace tidemark
