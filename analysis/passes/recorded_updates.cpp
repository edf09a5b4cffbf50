#include "analysis/passes/recorded_updates.h"

#include <set>

#include "analysis/graph/arguments.h"
#include "analysis/graph/step_calls.h"
#include "analysis/support/error.h"

namespace tidemark {

RecordedUpdates::RecordedUpdates(Step& step, OperatorRunner& runner, GradientPolicy& gradients, const UpdateRule& rule)
    : step_(step), runner_(runner), t_(runner.t), gradients_(gradients), rule_(rule) {
    const Graph& graph = *step.graph;
    std::set<Value> cleared;
    for (const Op& op : graph.ops) {
        if (op.type != clearCall) continue;
        for (const TensorId input : op.inputs) cleared.insert(runner.valueOf(input));
    }
    for (const TensorId id : graph.tensors.ids()) {
        Value value = runner.valueOf(id);
        if (needsGrad(value) && !cleared.contains(value)) gradients.neverRelease(value);
    }
}

Updater& RecordedUpdates::updaterFor(Optimizer optimizer) {
    UpdateRule rule = rule_;
    rule.optimizer = optimizer;
    return updaters_.try_emplace(optimizer, step_, t_, rule).first->second;
}

void RecordedUpdates::update(const Op& op) {
    Optimizer optimizer = rule_.optimizer;
    if (const auto* name = argumentAs<std::string>(op, "optimizer")) {
        const auto known = std::ranges::find(choicesOf<Optimizer>(), *name, &Choice<Optimizer>::name);
        if (known == choicesOf<Optimizer>().end()) refuse("the step has the unknown optimizer '{:.40}'", *name);
        optimizer = known->value;
    }
    const auto* assigned = argumentAs<std::vector<TensorId>>(op, "gradients");
    Values parameters;
    for (std::size_t i = 0; i < op.inputs.size(); ++i) {
        Value parameter = runner_.valueOf(op.inputs[i]);
        if (!needsGrad(parameter)) continue;
        parameter->grad = gradients_.of(parameter);
        if (parameter->grad == nullptr && assigned != nullptr && assigned->at(i)) {
            parameter->grad = runner_.fetch(assigned->at(i));
            Storage& storage = step_.storages[parameter->grad->storage];
            if (storage.role == StorageRole::Activation) storage.role = StorageRole::Temporary;
        }
        if (parameter->grad != nullptr) parameters.push_back(parameter);
    }
    updaterFor(optimizer).update(parameters);
    for (Value parameter : parameters) parameter->grad = gradients_.of(parameter);
}

void RecordedUpdates::clear(const Op& op) {
    for (const TensorId input : op.inputs) {
        Value leaf = runner_.valueOf(input);
        if (leaf == nullptr) continue;
        firstCleared_.try_emplace(leaf->storage, t_.now() - 1);
        if (Value gradient = gradients_.of(leaf)) t_.hold(gradient);
        gradients_.release(leaf);
        leaf->grad = nullptr;
    }
}

Value RecordedUpdates::gradientFor(const Op& op) {
    Value leaf = runner_.fetch(op.inputs.at(0));
    if (Value gradient = gradients_.of(leaf)) return t_.detach(gradient);
    // The setup has frozen it, or does not train.
    return t_.launch({.name = "empty", .passes = 0, .opaque = true}, {}, layoutLike(*leaf));
}

void RecordedUpdates::finish() {
    const Values leaves = gradients_.leaves();
    if (std::ranges::count(step_.graph->ops, updateCall, &Op::type) == 0) {
        Values parameters = leaves;
        std::erase_if(parameters,
                      [&](Value leaf) { return step_.storages[leaf->storage].role != StorageRole::Weight; });
        updaterFor(rule_.optimizer).update(parameters);
    }
    for (Value leaf : leaves) {
        Value gradient = gradients_.of(leaf);
        t_.hold(gradient);
        const auto cleared = firstCleared_.find(leaf->storage);
        if (cleared == firstCleared_.end() || cleared->second < 0) continue;
        Storage earlier = step_.storages[gradient->storage];
        earlier.creator = -1;
        earlier.lastUse = cleared->second;
        earlier.writers.clear();
        earlier.note = step_.label(gradient->storage) + ", from the step before";
        step_.storages.add(std::move(earlier));
    }
    std::set<TensorId> counted;
    for (const Storage& storage : step_.storages) {
        if (storage.role == StorageRole::Gradient && counted.insert(storage.tensor).second)
            step_.modelStateBytes += storage.bytes;
    }
}

}  // namespace tidemark
