// A checkpoint that is part of the step, whatever the plan.
#include <algorithm>
#include <ranges>
#include <utility>

#include "analysis/ops/tracer.h"

namespace tidemark {

Value Tracer::checkpoint(const Values& inputs, const Values& saved, const Body& body) {
    const Node whole = node(inputs);
    whole.save(saved);
    const bool wasEnabled = std::exchange(gradEnabled, false);
    Value result = body(inputs);
    gradEnabled = wasEnabled;
    return whole.backward(result, [this, inputs, body](Value grad) { return redo(inputs, body, grad); });
}

/// Runs the body again on a tape of its own, and then that tape backward.
Values Tracer::redo(const Values& inputs, const Body& body, Value gradient) {
    Values detached;
    for (Value input : inputs) {
        detached.push_back(input != nullptr ? untracked(input, input->shape, input->strides) : nullptr);
        if (input != nullptr) detached.back()->requiresGrad = input->requiresGrad;
    }
    std::vector<Recorded> outer = std::exchange(tape_, {});
    const auto firstSave = std::ssize(step_.saves);
    const int firstKernel = now();
    redoing_ = true;
    body(detached)->grad = gradient;
    redoing_ = false;
    for (Kernel& kernel : step_.kernels | std::views::drop(firstKernel)) kernel.redone = true;

    ++gradientReferences_[gradient->storage];
    for (Recorded& inner : std::views::reverse(tape_)) runNode(inner, [](Value, Value) {});
    for (const Save& save : step_.saves | std::views::drop(firstSave)) {
        Storage& storage = step_.storages[save.storage];
        if (storage.creator >= firstKernel) storage.lastUse = std::max(storage.lastUse, save.use.end - 1);
    }
    step_.saves.resize(firstSave);
    tape_ = std::move(outer);

    Values gradients;
    for (Value input : detached) {
        gradients.push_back(input != nullptr ? input->grad : nullptr);
        if (gradients.back() != nullptr) --gradientReferences_[gradients.back()->storage];
    }
    return gradients;
}

}  // namespace tidemark
