// Code that the Tracer runs on a tape of its own: a checkpoint that is part of the step, and the bodies of loops.
#include <algorithm>
#include <ranges>
#include <utility>

#include "analysis/ops/tracer.h"

namespace tidemark {

Value Tracer::checkpoint(const Values& inputs, const Values& saved, const std::function<Value(const Values&)>& body) {
    const Node whole = node(inputs);
    whole.save(saved);
    const bool wasEnabled = std::exchange(gradEnabled, false);
    Value result = body(inputs);
    gradEnabled = wasEnabled;
    return whole.backward(result, [this, inputs, body](Value grad) {
        Values detached;
        for (Value input : inputs) {
            detached.push_back(input != nullptr ? detach(input) : nullptr);
            if (input != nullptr) detached.back()->requiresGrad = input->requiresGrad;
        }
        const auto redo = [&] {
            const int first = now();
            Value again = body(detached);
            for (Kernel& kernel : step_.kernels | std::views::drop(first)) kernel.redone = true;
            return Values{again};
        };
        return differentiateAside(detached, redo, {grad});
    });
}

Values Tracer::record(const Code& code) {
    const bool wasAside = std::exchange(aside_, true);
    const bool wasEnabled = std::exchange(gradEnabled, true);
    Values results = code();
    aside_ = wasAside;
    gradEnabled = wasEnabled;
    return results;
}

Values Tracer::runAside(const Code& code, std::vector<Saved>& saved) {
    std::vector<Recorded> outer = std::exchange(tape_, {});
    const std::size_t firstSave = step_.saves.size();
    std::vector<std::pair<Value, int>> seen;
    auto* const outerSeen = std::exchange(savedAside_, &seen);
    Values results = record(code);
    savedAside_ = outerSeen;
    step_.saves.resize(firstSave);
    tape_ = std::move(outer);
    for (const auto& [value, next] : seen)
        saved.push_back({value, next < now() && step_.kernels[next].family == "matmul"});
    for (Value& result : results) result = detach(result);
    return results;
}

Values Tracer::differentiateAside(const Values& inputs, const Code& code, const Values& gradients) {
    std::vector<Recorded> outer = std::exchange(tape_, {});
    const auto firstSave = std::ssize(step_.saves);
    const int firstKernel = now();
    const Values results = record(code);
    for (std::size_t i = 0; i < results.size(); ++i) {
        if (gradients.at(i) == nullptr || !needsGrad(results[i])) continue;
        ++gradientReferences_[gradients[i]->storage];
        accumulate(results[i], gradients[i]);
    }
    for (Recorded& inner : std::views::reverse(tape_)) runNode(inner, [](Value, Value) {});
    for (const Save& save : step_.saves | std::views::drop(firstSave)) {
        Storage& storage = step_.storages[save.storage];
        if (!inGraph_ && storage.creator >= firstKernel) storage.lastUse = std::max(storage.lastUse, save.use.end - 1);
    }
    step_.saves.resize(firstSave);
    tape_ = std::move(outer);

    Values ofInputs;
    for (Value input : inputs) {
        ofInputs.push_back(input != nullptr ? input->grad : nullptr);
        if (ofInputs.back() != nullptr) --gradientReferences_[ofInputs.back()->storage];
    }
    return ofInputs;
}

Values Tracer::asGraph(const Code& code) {
    const bool was = std::exchange(inGraph_, true);
    Values results = code();
    inGraph_ = was;
    statementStart_ = StorageId{step_.storages.count()};
    return results;
}

Values Tracer::recall(Value store, const Code& code) {
    Value outer = std::exchange(recalledFrom_, store);
    Values results = code();
    recalledFrom_ = outer;
    return results;
}

}  // namespace tidemark
