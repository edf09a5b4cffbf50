#include "analysis/forward/forward.h"

#include <algorithm>
#include <stdexcept>

#include "analysis/forward/custom_function.h"
#include "analysis/graph/arguments.h"
#include "analysis/graph/stated_types.h"
#include "analysis/graph/step_calls.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

class ForwardPass {
public:
    ForwardPass(Step& step, OperatorRunner& runner, const std::function<void(const Op&)>& onStepCall)
        : step_(step), graph_(*step.graph), runner_(runner), t_(runner.t), onStepCall_(onStepCall) {}

    Leftovers run() {
        step_.calls.resize(graph_.calls.size());
        const std::multimap<OpId, OpId> mistaken = castsMistakenForInputs(graph_);
        for (const OpId id : graph_.ops.ids()) {
            for (auto [cast, end] = mistaken.equal_range(id); cast != end; ++cast)
                restoreInput(graph_.ops[cast->second]);
            markStart();
            t_.op = id;
            try {
                runOp(id);
            } catch (const std::out_of_range&) {
                refuse("operator {} ({}) has arguments that do not fit it", graph_.ops[id].name, graph_.ops[id].type);
            }
        }
        markStart();
        t_.op = {};
        t_.gradEnabled = step_.setup.mode == Mode::Train;
        t_.hold(runner_.fetch(graph_.outputs));
        runner_.endForward();
        measureCalls();
        holdVariables();
        return leftovers();
    }

private:
    void markStart() {
        firstKernel_.push_back(t_.now());
        firstSave_.push_back(static_cast<int>(step_.saves.size()));
    }

    void restoreInput(const Op& cast) {
        Value input = runner_.valueOf(cast.inputs[0]);
        if (input->dtype != runner_.valueOf(cast.outputs[0])->dtype) runner_.bind(cast.outputs[0], input);
    }

    void runOp(OpId id) {
        const Op& op = graph_.ops[id];
        if (runner_.instruction(id).absorbed) {
            // Its input stands in for its results.
            for (const TensorId output : op.outputs) runner_.bind(output, runner_.fetch(op.inputs.at(0)));
        } else if (isStepCall(op)) {
            t_.gradEnabled = step_.setup.mode == Mode::Train;
            if (op.type == backwardCall) runner_.endForward();
            onStepCall_(op);
        } else {
            runner_.run(id);
            finishCustomFunction(runner_, id, firstKernel_);
            makeLeaves(op);
            keepFromPlans(op, firstKernel_.back());
        }
    }

    void keepFromPlans(const Op& op, int firstKernel) {
        const bool outside = argumentAs<Size>(op, outsideModel) != nullptr;
        if (outside || argumentAs<Size>(op, pinnedOp) != nullptr) t_.makeOpaque(firstKernel);
        for (int kernel = firstKernel; outside && kernel < t_.now(); ++kernel) step_.kernels[kernel].family = "step";
    }

    void makeLeaves(const Op& op) {
        const auto* marked = argumentAs<std::vector<TensorId>>(op, madeLeaves);
        if (marked == nullptr || step_.setup.mode != Mode::Train) return;
        for (const TensorId id : op.outputs) {
            Value value = runner_.valueOf(id);
            if (std::ranges::count(*marked, id) == 0 || needsGrad(value) || !isFloating(value->dtype)) continue;
            Value leaf = leaves_.emplace_back(t_.detach(value));
            leaf->isLeaf = leaf->requiresGrad = true;
            runner_.bind(id, leaf);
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
            if (isStepCall(graph_.ops[id])) continue;
            for (const TensorId input : graph_.ops[id].inputs) {
                const StorageId read = runner_.valueOf(input)->storage;
                const Storage& storage = step_.storages[read];
                if (storage.role != StorageRole::Activation) continue;
                for (CallId call = graph_.ops[id].call; call; call = graph_.calls[call].parent) {
                    CallExtent& extent = step_.calls[call];
                    if (extent.kernels.begin <= storage.creator || graph_.calls[call].ops.contains(lastReader[read]))
                        break;
                    extent.inputs.push_back(read);
                    // Capture saw how long it lives, and it may have come from an attribute.
                    if (!graph_.captured || !graph_.tensors[input].heldUntil)
                        holdUntil(runner_.valueOf(input), extent.kernels.end - 1);
                }
                lastReader[read] = id.value;
            }
        }
    }

    /// A key-value cache gives back copies, and the variables then hold those rather than what they were views of.
    Table<TensorId, char> replacedByCache() const {
        Table<TensorId, char> replaced(graph_.tensors.size(), 0);
        for (const OpId id : graph_.ops.ids()) {
            if (step_.setup.mode == Mode::Train || argumentAs<Size>(graph_.ops[id], cachedInInference) == nullptr)
                continue;
            const auto isWholeView = [&](OpId op) {
                const int kernels = firstKernel_[op.value + 1] - firstKernel_[op.value];
                const Op& view = graph_.ops[op];
                return kernels == (op == id ? 1 : 0) && view.inputs.size() == 1 && view.outputs.size() == 1 &&
                       runner_.valueOf(view.inputs[0])->elements() == runner_.valueOf(view.outputs[0])->elements();
            };
            for (OpId op = id; op && isWholeView(op); op = graph_.tensors[graph_.ops[op].inputs[0]].producer)
                replaced[graph_.ops[op].inputs[0]] = 1;
        }
        return replaced;
    }

    void holdVariables() {
        const Table<TensorId, char> replaced = replacedByCache();
        for (const TensorId id : graph_.tensors.ids()) {
            const OpId until = graph_.tensors[id].heldUntil;
            if (!until || replaced[id] != 0 || runner_.valueOf(id) == nullptr) continue;
            holdUntil(runner_.valueOf(id), firstKernel_[until.value + 1] - 1);
        }
    }

    void holdUntil(Value value, int kernel) {
        value->lastHeld = std::max(value->lastHeld, kernel);
        Storage& storage = step_.storages[value->storage];
        if (kernel < 0 || !step_.isForward(storage.creator)) return;
        if (storage.role == StorageRole::Activation && step_.isForward(kernel)) {
            storage.lastUse = std::max(storage.lastUse, kernel);
        } else if (!step_.backwardPasses.empty()) {
            heldBeyond_.push_back({value->storage, kernel});
        }
    }

    Leftovers leftovers() {
        Leftovers left{.leaves = leaves_, .held = heldBeyond_};
        for (const TensorId id : graph_.outputs) {
            const OpId producer = graph_.tensors[id].producer;
            if (!producer || !runner_.instruction(producer).absorbed) left.returned.push_back(runner_.valueOf(id));
        }
        for (const TensorId id : graph_.tensors.ids()) {
            const Tensor& tensor = graph_.tensors[id];
            if (!tensor.outlivesStep || runner_.valueOf(id) == nullptr) continue;
            left.stored.push_back({runner_.valueOf(id), firstKernel_[tensor.replacesAfter.value + 1] - 1});
        }
        return left;
    }

    Step& step_;
    const Graph& graph_;
    OperatorRunner& runner_;
    Tracer& t_;
    const std::function<void(const Op&)>& onStepCall_;
    std::vector<int> firstKernel_, firstSave_;  ///< By operator.
    Values leaves_;
    std::vector<Leftovers::Held> heldBeyond_;
};

}  // namespace

Leftovers runForward(Step& step, OperatorRunner& runner, const std::function<void(const Op&)>& onStepCall) {
    return ForwardPass(step, runner, onStepCall).run();
}

}  // namespace tidemark
