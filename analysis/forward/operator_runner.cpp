#include "analysis/forward/operator_runner.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "analysis/forward/loop.h"
#include "analysis/graph/arguments.h"
#include "analysis/graph/stated_types.h"
#include "analysis/support/error.h"

namespace tidemark {

OperatorRunner::OperatorRunner(Step& step, Tracer& tracer, Program& program)
    : t(tracer),
      step_(step),
      graph_(*step.graph),
      values_(program.values),
      instructions_(program.instructions),
      writesSeen_(graph_.tensors.size(), 0),
      depths_(loopDepths(graph_)),
      namesFloat32_(opsNamingFloat32(graph_)) {}

Value OperatorRunner::fetch(TensorId id) {
    Value old = id ? values_[id] : nullptr;
    if (old == nullptr) throw std::out_of_range("tensor");
    const auto write = lastWrite_.find(old->storage.value);
    if (write == lastWrite_.end() || writesSeen_[id] == writesTo(old) || !needsGrad(write->second)) return old;
    Value written = write->second;
    const bool whole = written->elements() >= elementsOf(step_.storages[old->storage].shape);
    Value fresh = t.detach(old);
    fresh->base = old->base;
    t.node({whole ? nullptr : old, written}).backward(fresh, [this, written, whole](Value grad) {
        Value rest = whole ? nullptr : t.launch({"clone"}, {grad}, layoutLike(*grad));
        return Values{rest, t.launch({"clone"}, {grad}, layoutLike(*written, grad->dtype))};
    });
    bind(id, fresh);
    return fresh;
}

Values OperatorRunner::fetch(std::span<const TensorId> ids) {
    Values values;
    values.reserve(ids.size());
    for (const TensorId id : ids) values.push_back(fetch(id));
    return values;
}

void OperatorRunner::bind(TensorId id, Value value) {
    values_[id] = value;
    writesSeen_[id] = writesTo(value);
}

void OperatorRunner::applyAutocast(Invocation& call, Autocast policy, DType lower) {
    const bool widens =
        policy == Autocast::Float32 || policy == (t.onCuda() ? Autocast::Float32OnCuda : Autocast::Float32OnCpu);
    const bool lowers = policy == Autocast::Lower || (policy == Autocast::LowerOnCuda && t.onCuda());
    if (!lowers && !widens) return;
    // Last argument first, as PyTorch's Linux builds evaluate them: plans count these casts.
    for (auto input = call.inputs.rbegin(); input != call.inputs.rend(); ++input) {
        Value x = *input;
        if (x->dtype != DType::Float32 && !isHalf(x->dtype)) continue;
        *input = widens ? cast(t, x, DType::Float32) : cast(t, cachedCast(x, lower), lower);
    }
}

Value OperatorRunner::cachedCast(Value x, DType lower) {
    if (!needsGrad(x) || !x->isLeaf || x->dtype != DType::Float32 || depths_[t.op] > 0) return x;
    if (!cachedCasts_.contains(x)) cachedCasts_[x] = cast(t, x, lower);
    return cachedCasts_[x];
}

void OperatorRunner::resolveType(Invocation& call) {
    if (const auto* sources = argumentAs<std::vector<TensorId>>(call.op, typeFollows)) {
        Value source = sources->empty() || !sources->front() ? nullptr : values_[sources->front()];
        if (source != nullptr && isFloating(source->dtype)) call.followedType = source->dtype;
        return;
    }
    // Unrecorded, a cast is taken to undo its module's last widening, as in norms that compute in float32.
    if (!call.autocasting || call.op.type != "to" || call.inputs.empty()) return;
    if (!call.namesFloat32) {
        if (widened_.first == call.op.call) call.followedType = widened_.second;
    } else if (isHalf(call.input(0)->dtype)) {
        widened_ = {call.op.call, call.input(0)->dtype};
    }
}

/// Changing a view in place makes autograd copy the gradient on its way out of the view and into it.
Value OperatorRunner::throughBase(Value result) {
    Value outer = t.view(result, result->shape, result->strides);
    return t.node({result}).backward(outer, [this](Value grad) {
        return Values{t.launch({"clone"}, {t.launch({"clone"}, {grad}, layoutLike(*grad))},
                               contiguousLayout(grad->shape, grad->dtype))};
    });
}

Values OperatorRunner::dispatch(Invocation& call, OpId id) {
    const Instruction& instruction = instructions_[id];
    if (instruction.fused) return instruction.fused(*this, call);
    const Rule* rule = RuleTable::instance().find(call.op.type);
    if (rule == nullptr) return {};
    // With `out=` an operator allocates nothing, and neither autocast nor autograd takes part.
    if (Value out = call.tensor("out"); out != nullptr && call.op.outputs.size() == 1)
        return {t.overwrite({.name = call.op.type, .opaque = true}, out, call.inputs)};
    const std::optional<DType> lower = instruction.autocast;
    call.autocasting = lower.has_value();
    resolveType(call);
    // CUDA's autocast does not know the overload with named padding, and so only meets the convolution inside it.
    if (lower && t.onCuda()) padForSameSize(call);
    const Values uncast = call.padded ? call.inputs : Values();
    if (lower && !call.inPlace) applyAutocast(call, rule->autocast, *lower);
    const Values casts = lower ? call.inputs : Values();
    const int firstKernel = t.now();
    Values results = instruction.lower ? instruction.lower(call) : rule->lower(call);
    if (t.now() > firstKernel) t.hold(casts);
    t.hold(uncast);
    return results;
}

void OperatorRunner::run(OpId id) {
    const Op& op = graph_.ops[id];
    const bool endsLoop = op.type == loopEnd;
    const bool training = step_.setup.mode == Mode::Train;
    const int firstKernel = t.now();
    const int firstStorage = step_.storages.count();
    t.gradEnabled = op.gradEnabled && training && depths_[id] == recordedDepth_;
    Invocation call{t, op, fetch(op.inputs), isInPlace(op.type)};
    call.namesFloat32 = namesFloat32_[id] != 0;
    const Values arguments = endsLoop ? Values() : call.inputs;
    const int writesBefore = arguments.empty() ? 0 : writesTo(arguments.front());
    Values results = endsLoop ? finishLoop(*this, call, id) : dispatch(call, id);
    if (results.size() < op.outputs.size() || results.empty()) {
        results = lowerUnknown(call);
        if (graph_.captured && (call.has(recordedSaves) || std::ranges::none_of(results, needsGrad))) {
            t.assume(fmt::format("The time of {} is estimated from its bytes alone.", op.type));
        } else {
            unmodelled_.insert(op.type);
        }
    }
    if (!arguments.empty() && writesTo(arguments.front()) > writesBefore) {
        if (results.at(0)->base != nullptr) results[0] = throughBase(results[0]);
        lastWrite_[arguments.front()->storage.value] = results[0];
    }
    if (t.now() > firstKernel) t.hold(arguments);
    if (const auto& after = instructions_[id].after) after(results);
    if (!training && call.has(cachedInInference)) {
        Value entry = results.at(0);
        results[0] = keyValueCache_.emplace_back(copyAs(t, "cat", entry, contiguousLayout(entry->shape, entry->dtype)));
    }
    for (std::size_t i = 0; i < op.outputs.size(); ++i) {
        bind(op.outputs[i], results[i]);
        if (results[i]->storage.value < firstStorage) continue;
        t.hold(results[i]);
        Storage& storage = step_.storages[results[i]->storage];
        if (!storage.tensor) storage.tensor = op.outputs[i];
    }
    if (endsLoop || depths_[id] > 0) t.makeOpaque(firstKernel);
}

Values OperatorRunner::runBody(Range ops, std::span<const TensorId> parameters, const Values& arguments,
                               std::span<const TensorId> results, bool recording) {
    constexpr int longest = 2'000'000;
    if ((bodyRuns_ += 1 + ops.size() + std::ssize(parameters)) > longest || t.now() > longest)
        refuse("with its loops unrolled the step has more than {} operators", longest);
    std::vector<std::pair<TensorId, Value>> before;
    for (const TensorId tensor : parameters) before.emplace_back(tensor, fetch(tensor));
    for (OpId op{ops.begin}; op.value < ops.end; ++op.value) {
        for (const TensorId tensor : graph_.ops[op].outputs) before.emplace_back(tensor, values_[tensor]);
    }
    const bool wasEnabled = t.gradEnabled;
    const int outerDepth = std::exchange(recordedDepth_, recording ? depths_[OpId{ops.end}] + 1 : -1);
    for (std::size_t i = 0; i < parameters.size(); ++i) bind(parameters[i], arguments.at(i));
    for (OpId op{ops.begin}; op.value < ops.end; ++op.value) run(op);
    Values made = fetch(results);
    for (const auto& [tensor, value] : before) bind(tensor, value);
    recordedDepth_ = outerDepth;
    t.gradEnabled = wasEnabled;
    return made;
}

void OperatorRunner::endForward() {
    for (const auto& [weight, copy] : cachedCasts_) t.hold(copy);
    cachedCasts_.clear();
    t.hold(keyValueCache_);
    step_.unmodelledOps.assign(unmodelled_.begin(), unmodelled_.end());
}

}  // namespace tidemark
