// The tape and the backward engine of the Tracer.
#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "analysis/ops/primitives.h"
#include "analysis/support/error.h"

namespace tidemark {

void Node::save(Value value) const {
    if (!*this || value == nullptr) return;
    std::vector<Save>& saves = tracer_->step_.saves;
    tracer_->tape_[index_].saves.push_back(static_cast<int>(saves.size()));
    saves.push_back({value->storage, tracer_->op, tracer_->now(), {}});
    if (tracer_->savedAside_ != nullptr) tracer_->savedAside_->emplace_back(value, tracer_->now());
}

void Node::save(const Values& values) const {
    for (Value value : values) save(value);
}

void Node::keep(const Values& values) const {
    if (!*this || tracer_->aside_) return save(values);
    for (Value value : values) {
        Storage& storage = tracer_->step_.storages[value->storage];
        if (storage.role != StorageRole::Activation) continue;
        storage.role = StorageRole::Temporary;
        tracer_->step_.kernels[storage.creator].opaque = true;
        tracer_->kept_.push_back(value);
    }
}

Value Node::backward(Value output, std::function<Values(Value)> rule) const {
    if (*this) backward(Values{output}, [rule = std::move(rule)](const Values& grads) { return rule(grads.front()); });
    return output;
}

void Node::backward(const Values& outputs, std::function<Values(const Values&)> rule) const {
    if (!*this) return;
    for (Value output : outputs) output->requiresGrad = isFloating(output->dtype);
    tracer_->tape_[index_].outputs = outputs;
    tracer_->tape_[index_].rule = std::move(rule);
}

Node Tracer::node(Values inputs) {
    if (!gradEnabled || (phase != Phase::Forward && !aside_) || std::ranges::none_of(inputs, needsGrad))
        return {this, -1};
    tape_.push_back({op, std::move(inputs)});
    return {this, static_cast<int>(tape_.size()) - 1};
}

bool Tracer::soleOwner(Value gradient) const {
    return gradientReferences_[gradient->storage] <= 1;
}

/// Sums away what was broadcast and restores the type, as the engine does after each node.
Value Tracer::conform(Value gradient, const Var& input) {
    if (gradient->rowIndices != nullptr) return gradient;
    if (gradient->shape != input.shape) {
        Value sum = launch(summation(*this, *gradient), {gradient}, contiguousLayout(input.shape, gradient->dtype));
        gradient = gradient->rank() > input.rank() && input.rank() > 0 ? view(sum, sum->shape, sum->strides) : sum;
    }
    if (gradient->dtype != input.dtype)
        gradient = launch({.name = "_to_copy", .elementwise = true}, {gradient}, layoutLike(*gradient, input.dtype));
    return gradient;
}

void Tracer::accumulate(Value input, Value gradient) {
    Value old = std::exchange(input->grad, gradient);
    if (old == nullptr) return;
    const bool inPlace = !inGraph_ && !isCompiled() && old->base == nullptr && old->isDense() && soleOwner(old);
    const Layout* both[]{old, gradient};
    if (old->rowIndices != nullptr || gradient->rowIndices != nullptr) {
        input->grad = addSparse(*this, old, gradient);
    } else {
        input->grad = inPlace ? overwrite({.name = "add_", .elementwise = true}, old, {gradient})
                              : launch({.name = "add", .elementwise = true}, {old, gradient},
                                       layoutLike(old->shape, old->dtype, both));
    }
    --gradientReferences_[old->storage];
    --gradientReferences_[gradient->storage];
    ++gradientReferences_[input->grad->storage];
}

// The temporaries of a C++ expression last until all of it is done.
void Tracer::endStatement() {
    if (inGraph_) return;
    for (; statementStart_.value < step_.storages.count(); ++statementStart_.value)
        step_.storages[statementStart_].lastUse = now() - 1;
}

void Tracer::runNode(Recorded& node, const std::function<void(Value, Value)>& onGradient) {
    op = node.op;
    Values incoming;
    for (Value output : node.outputs) incoming.push_back(output->grad);
    const int begin = now();
    statementStart_ = StorageId{step_.storages.count()};
    const bool reached = std::ranges::any_of(incoming, [](Value gradient) { return gradient != nullptr; });
    Values outgoing = reached ? node.rule(incoming) : Values();
    if (begin == now() || !step_.kernels[begin].redone) endStatement();
    outgoing.resize(node.inputs.size());
    for (std::size_t i = 0; i < outgoing.size(); ++i) {
        if (!needsGrad(node.inputs[i])) outgoing[i] = nullptr;
        if (outgoing[i] == nullptr) continue;
        outgoing[i] = conform(outgoing[i], *node.inputs[i]);
        ++gradientReferences_[outgoing[i]->storage];
    }

    for (Value gradient : incoming) {
        if (gradient == nullptr) continue;
        if (!inGraph_) hold(gradient);
        --gradientReferences_[gradient->storage];
    }
    for (const int index : node.saves) {
        Save& save = step_.saves[index];
        save.use = {begin, now()};
        const auto reads = [&](const Kernel& kernel) { return std::ranges::count(kernel.reads, save.storage) > 0; };
        if (!save.use.empty() && std::none_of(step_.kernels.begin() + begin, step_.kernels.end(), reads)) {
            step_.kernels[begin].reads.push_back(save.storage);
            Storage& storage = step_.storages[save.storage];
            if (storage.role == StorageRole::Temporary) storage.lastUse = std::max(storage.lastUse, begin);
        }
    }

    for (std::size_t i = 0; i < outgoing.size(); ++i) {
        if (outgoing[i] != nullptr) accumulate(node.inputs[i], outgoing[i]);
    }
    for (Value input : node.inputs) {
        if (!needsGrad(input) || --input->pendingUses > 0 || !input->isLeaf || input->grad == nullptr) continue;
        Value complete = input->grad;
        onGradient(input, complete);
        if (input->grad->storage != complete->storage) --gradientReferences_[complete->storage];
    }
}

void Tracer::differentiate(const Values& losses, bool retains, const std::function<void(Value, Value)>& onGradient) {
    phase = Phase::Backward;
    op = {};
    for (const Recorded& node : tape_) {
        if (!node.reached) continue;
        for (Value output : node.outputs) output->grad = nullptr;
    }
    Values seeds;
    for (Value loss : losses) {
        seeds.push_back(loss->grad = launch({"ones_like"}, {}, *loss));
        gradientReferences_[loss->grad->storage] = 2;  // The caller of backward() has it too.
        ++loss->pendingUses;
    }
    std::vector<Recorded*> reachable;
    for (Recorded& node : std::views::reverse(tape_)) {
        if (std::ranges::none_of(node.outputs, [](Value output) { return output->pendingUses > 0; })) continue;
        node.reached = true;
        if (std::exchange(node.freed, !retains) && !node.saves.empty())
            refuse("a second backward pass needs what {} saved, and the first has freed it",
                   step_.graph->ops[node.op].name);
        reachable.push_back(&node);
        for (Value input : node.inputs) {
            if (needsGrad(input)) ++input->pendingUses;
        }
    }
    // The engine takes the ready node that was made last, which is the forward order reversed.
    try {
        for (Recorded* node : reachable) runNode(*node, onGradient);
    } catch (const std::out_of_range&) {
        if (!op) throw;
        refuse("operator {} ({}) has shapes that do not fit it", step_.graph->ops[op].name, step_.graph->ops[op].type);
    }
    for (Value loss : losses) --loss->pendingUses;
    hold(seeds);
    hold(kept_);
    op = {};
}

// A node lives as long as any of its results, or any node that took one.
void Tracer::settleUnusedSaves() {
    for (const Recorded& node : std::views::reverse(tape_)) {
        if (node.reached) continue;
        int until = -1;
        for (Value output : node.outputs) until = std::max(until, output->lastHeld);
        for (const int save : node.saves) step_.saves[save].unusedUntil = until;
        for (Value input : node.inputs) {
            if (needsGrad(input)) input->lastHeld = std::max(input->lastHeld, until);
        }
    }
}

std::vector<StorageId> Tracer::unusedSavesBehind(Value value) const {
    std::vector<StorageId> saved;
    std::unordered_set<Value> behind{value};
    for (const Recorded& node : std::views::reverse(tape_)) {
        if (node.reached || std::ranges::none_of(node.outputs, [&](Value each) { return behind.contains(each); }))
            continue;
        behind.insert(node.inputs.begin(), node.inputs.end());
        for (const int save : node.saves) saved.push_back(step_.saves[save].storage);
    }
    return saved;
}

}  // namespace tidemark
