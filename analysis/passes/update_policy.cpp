#include "analysis/passes/update_policy.h"

#include <algorithm>

#include "analysis/parallel/sharding.h"
#include "analysis/pipeline/staging.h"

namespace tidemark {
namespace {

/// `optimizer.step()` over all parameters, whose gradients last until the step ends.
class UpdateAfterBackward final : public UpdatePolicy {
public:
    UpdateAfterBackward(Step& step, Tracer& tracer, const UpdateRule& rule)
        : step_(step), t_(tracer), updater_(step, tracer, rule) {}

    void onGradient(Value parameter, GradientPolicy& /*gradients*/) override { parameters_.push_back(parameter); }

    void finish() override {
        // Optimizers go through parameters in the model's order.
        std::ranges::sort(parameters_, {}, [](Value parameter) { return parameter->storage.value; });
        parameters_.erase(std::unique(parameters_.begin(), parameters_.end()), parameters_.end());
        if (step_.setup.pipelineParallel > 1) {
            updateRankByRank();
        } else {
            updater_.update(parameters_);
        }
        for (Storage& storage : step_.storages) {
            if (storage.role != StorageRole::Gradient) continue;
            if (!updater_.rule().freesGradients) storage.lastUse = static_cast<int>(step_.kernels.size()) - 1;
            step_.modelStateBytes += storage.bytes;
        }
    }

private:
    void updateRankByRank() {
        std::vector<StorageId> weights;
        for (Value parameter : parameters_) weights.push_back(parameter->storage);
        int rank = 0;
        for (const std::vector<int>& places : weightsByRank(step_, weights)) {
            const int begin = t_.now();
            Values own;
            for (const int place : places) own.push_back(parameters_[place]);
            markReduction(step_, t_);
            updater_.update(own);
            for (int kernel = begin; kernel < t_.now(); ++kernel) step_.kernels[kernel].rank = rank;
            ++rank;
        }
    }

    Step& step_;
    Tracer& t_;
    Updater updater_;
    Values parameters_;
};

/// An optimizer for each parameter, which a `register_post_accumulate_grad_hook` steps and then clears.
class UpdateInBackward final : public UpdatePolicy {
public:
    UpdateInBackward(Step& step, Tracer& tracer, const UpdateRule& rule)
        : step_(step), t_(tracer), updater_(step, tracer, rule) {}

    void onGradient(Value parameter, GradientPolicy& gradients) override {
        updater_.update({parameter});
        t_.hold(parameter->grad);
        gradients.release(parameter);
    }

    /// No hook clears the gradient of an input.
    void finish() override {
        for (Storage& storage : step_.storages) {
            if (storage.role == StorageRole::Gradient && storage.tensor &&
                step_.graph->tensors[storage.tensor].role == TensorRole::Input)
                storage.lastUse = t_.now() - 1;
        }
    }

private:
    Step& step_;
    Tracer& t_;
    Updater updater_;
};

}  // namespace

void markReduction(const Step& step, Tracer& tracer) {
    if (isSharded(step.setup)) tracer.launchMany({.name = "communication", .opaque = true}, {}, {});
}

std::unique_ptr<UpdatePolicy> updatePolicyFor(UpdateTime time, Step& step, Tracer& tracer, const UpdateRule& rule) {
    if (time == UpdateTime::InBackward) return std::make_unique<UpdateInBackward>(step, tracer, rule);
    return std::make_unique<UpdateAfterBackward>(step, tracer, rule);
}

}  // namespace tidemark
