#include "analysis/step/forward.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "analysis/ops/rule.h"
#include "analysis/step/chunked_loss.h"
#include "analysis/step/custom_function.h"
#include "analysis/step/loop.h"
#include "analysis/step/quantised.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

class ForwardPass {
public:
    ForwardPass(Step& step, Tracer& tracer, Table<TensorId, Value>& values)
        : step_(step), graph_(*step.graph), t_(tracer), values_(values), writesSeen_(graph_.tensors.size(), 0) {}

    void run() {
        step_.calls.resize(graph_.calls.size());
        if (step_.setup.lossChunks > 0 && step_.setup.mode == Mode::Train) chunked_ = findLossChain(graph_);
        for (const OpId id : graph_.ops.ids()) {
            markStart();
            const Op& op = graph_.ops[id];
            t_.op = id;
            try {
                if (chunked_.makesLogits(id)) {
                    values_[op.outputs.at(0)] = fetch(op.inputs.at(0));  // The hidden states stand in for them.
                } else {
                    runOp(id);
                    finishCustomFunction(t_, id, values_, firstKernel_);
                }
            } catch (const std::out_of_range&) {
                refuse("operator {} ({}) has arguments that do not fit it", op.name, op.type);
            }
        }
        markStart();
        t_.op = {};
        t_.gradEnabled = step_.setup.mode == Mode::Train;
        for (const TensorId output : graph_.outputs) t_.hold(fetch(output));
        for (const auto& [weight, copy] : cachedCasts_) t_.hold(copy);
        measureCalls();
        holdVariables();
        step_.unmodelledOps.assign(unmodelled_.begin(), unmodelled_.end());
    }

private:
    void markStart() {
        firstKernel_.push_back(t_.now());
        firstSave_.push_back(static_cast<int>(step_.saves.size()));
    }

    int writesTo(Value value) const { return static_cast<int>(step_.storages[value->storage].writers.size()); }

    /// A tensor whose storage was changed through another view takes its history from that change.
    Value fetch(TensorId id) {
        Value old = values_[id];
        const auto write = lastWrite_.find(old->storage.value);
        if (write == lastWrite_.end() || writesSeen_[id] == writesTo(old) || !needsGrad(write->second)) return old;
        Value written = write->second;
        const bool whole = written->elements() >= elementsOf(step_.storages[old->storage].shape);
        Value fresh = t_.untracked(old, old->shape, old->strides);
        fresh->base = old->base;
        t_.node({whole ? nullptr : old, written}).backward(fresh, [&t = t_, written, whole](Value grad) {
            Value rest = whole ? nullptr : t.launch({"clone"}, {grad}, layoutLike(*grad));
            return Values{rest, t.launch({"clone"}, {grad}, layoutLike(*written, grad->dtype))};
        });
        writesSeen_[id] = writesTo(old);
        return values_[id] = fresh;
    }

    std::optional<DType> autocastType(const Op& op) const {
        if (op.autocast) return *op.autocast ? std::optional(op.autocastType) : std::nullopt;
        if (step_.setup.precision == Precision::AutocastBf16) return DType::BFloat16;
        if (step_.setup.precision == Precision::AutocastFp16) return DType::Float16;
        return std::nullopt;
    }

    void applyAutocast(Invocation& call, Autocast policy, DType lower) {
        const bool widens =
            policy == Autocast::Float32 || policy == (t_.onCuda() ? Autocast::Float32OnCuda : Autocast::Float32OnCpu);
        if (policy != Autocast::Lower && !widens) return;
        // Last argument first, as PyTorch's Linux builds evaluate them: plans count these casts.
        for (auto input = call.inputs.rbegin(); input != call.inputs.rend(); ++input) {
            Value x = *input;
            if (x->dtype != DType::Float32 && !isHalf(x->dtype)) continue;
            *input = widens ? cast(t_, x, DType::Float32) : cast(t_, cachedCast(x, lower), lower);
        }
    }

    /// Autocast's copy of a trainable float32 parameter; any other tensor as it is.
    Value cachedCast(Value x, DType lower) {
        if (!needsGrad(x) || !x->isLeaf || x->dtype != DType::Float32) return x;
        if (!cachedCasts_.contains(x)) cachedCasts_[x] = cast(t_, x, lower);
        return cachedCasts_[x];
    }

    HeadOperands headOperands() {
        const Op& op = graph_.ops[chunked_.head];
        HeadOperands head{.autocast = autocastType(op)};
        for (const TensorId input : op.inputs) head.stored.push_back(fetch(input));
        head.stored.resize(3);
        head.cached = head.stored;
        if (head.autocast) {
            for (const int parameter : {2, 1})
                head.cached[parameter] = cachedCast(head.stored[parameter], *head.autocast);
        }
        return head;
    }

    /// Changing a view in place makes autograd copy the gradient on its way out of the view and into it.
    Value throughBase(Value result) {
        Value outer = t_.view(result, result->shape, result->strides);
        return t_.node({result}).backward(outer, [&t = t_](Value grad) {
            return Values{t.launch({"clone"}, {t.launch({"clone"}, {grad}, layoutLike(*grad))},
                                   contiguousLayout(grad->shape, grad->dtype))};
        });
    }

    void runOp(OpId id) {
        const Op& op = graph_.ops[id];
        t_.gradEnabled = op.gradEnabled && step_.setup.mode == Mode::Train;
        Invocation call{t_, op, {}, isInPlace(op.type)};
        for (const TensorId input : op.inputs) call.inputs.push_back(fetch(input));
        const Values arguments = op.type == loopEnd ? Values() : call.inputs;
        const int firstStorage = step_.storages.count();
        const int writesBefore = arguments.empty() ? 0 : writesTo(arguments.front());
        Values results;
        if (t_.op == chunked_.loss) {
            results = {runChunkedLoss(step_, chunked_, headOperands(), call)};
        } else if (op.type == loopEnd) {
            results = finishLoop(call, id, values_, firstKernel_, [this](OpId inner) { runOp(inner); });
        } else if (const Rule* rule = RuleTable::instance().find(op.type)) {
            const auto lower = autocastType(op);
            call.autocasting = lower.has_value();
            if (lower && !call.inPlace) applyAutocast(call, rule->autocast, *lower);
            results = hasPackedWeight(call) ? lowerPacked(step_, call) : rule->lower(call);
        }
        if (results.size() < op.outputs.size() || results.empty()) {
            unmodelled_.insert(op.type);
            results = lowerUnknown(call);
        }
        if (!arguments.empty() && writesTo(arguments.front()) > writesBefore) {
            if (results.at(0)->base != nullptr) results[0] = throughBase(results[0]);
            lastWrite_[arguments.front()->storage.value] = results[0];
        }
        if (t_.now() > firstKernel_.back()) {
            for (Value argument : arguments) t_.hold(argument);
        }
        for (std::size_t i = 0; i < op.outputs.size(); ++i) {
            const TensorId output = op.outputs[i];
            values_[output] = results[i];
            writesSeen_[output] = writesTo(results[i]);
            Storage& storage = step_.storages[results[i]->storage];
            if (results[i]->storage.value < firstStorage) continue;
            t_.hold(results[i]);
            if (!storage.tensor) storage.tensor = output;
        }
    }

    /// Python keeps a call's arguments until it returns.
    void measureCalls() {
        for (const CallId id : graph_.calls.ids()) {
            const Range ops = graph_.calls[id].ops;
            step_.calls[id].kernels = {firstKernel_[ops.begin], firstKernel_[ops.end]};
            step_.calls[id].saves = {firstSave_[ops.begin], firstSave_[ops.end]};
        }
        // Operators come in order, so a call that took a storage before has seen its previous reader.
        Table<StorageId, int> lastReader(step_.storages.size(), -1);
        for (const OpId id : graph_.ops.ids()) {
            for (const TensorId input : graph_.ops[id].inputs) {
                const StorageId read = values_[input]->storage;
                Storage& storage = step_.storages[read];
                if (storage.role != StorageRole::Activation) continue;
                for (CallId call = graph_.ops[id].call; call; call = graph_.calls[call].parent) {
                    CallExtent& extent = step_.calls[call];
                    if (extent.kernels.begin <= storage.creator || graph_.calls[call].ops.contains(lastReader[read]))
                        break;
                    extent.inputs.push_back(read);
                    storage.lastUse = std::max(storage.lastUse, extent.kernels.end - 1);
                }
                lastReader[read] = id.value;
            }
        }
    }

    void holdVariables() {
        for (const TensorId id : graph_.tensors.ids()) {
            const OpId until = graph_.tensors[id].heldUntil;
            if (!until || values_[id] == nullptr) continue;
            Storage& storage = step_.storages[values_[id]->storage];
            if (storage.role == StorageRole::Activation)
                storage.lastUse = std::max(storage.lastUse, firstKernel_[until.value + 1] - 1);
        }
    }

    Step& step_;
    const Graph& graph_;
    Tracer& t_;
    Table<TensorId, Value>& values_;
    Table<TensorId, int> writesSeen_;
    std::unordered_map<int, Value> lastWrite_;      ///< By storage.
    std::unordered_map<Value, Value> cachedCasts_;  ///< Autocast keeps its copies of weights until forward ends.
    std::vector<int> firstKernel_, firstSave_;      ///< By operator.
    std::set<std::string> unmodelled_;
    LossChain chunked_;  ///< Empty unless the loss is chunked.
};

}  // namespace

void runForward(Step& step, Tracer& tracer, Table<TensorId, Value>& values) {
    ForwardPass(step, tracer, values).run();
}

}  // namespace tidemark
