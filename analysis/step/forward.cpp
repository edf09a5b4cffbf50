#include "analysis/step/forward.h"

#include <algorithm>
#include <stdexcept>

#include "analysis/graph/arguments.h"
#include "analysis/step/chunked_loss.h"
#include "analysis/step/custom_function.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

class ForwardPass {
public:
    ForwardPass(Step& step, OperatorRunner& runner) : step_(step), graph_(*step.graph), runner_(runner), t_(runner.t) {}

    void run() {
        step_.calls.resize(graph_.calls.size());
        if (step_.setup.lossChunks > 0 && step_.setup.mode == Mode::Train) chunked_ = findLossChain(graph_);
        for (const OpId id : graph_.ops.ids()) {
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
    }

private:
    void markStart() {
        firstKernel_.push_back(t_.now());
        firstSave_.push_back(static_cast<int>(step_.saves.size()));
    }

    void runOp(OpId id) {
        const Op& op = graph_.ops[id];
        if (chunked_.makesLogits(id)) {
            runner_.bind(op.outputs.at(0), runner_.fetch(op.inputs.at(0)));  // The hidden states stand in for them.
        } else if (id == chunked_.loss) {
            runner_.run(
                id, [&](Invocation& call) { return Values{runChunkedLoss(step_, chunked_, headOperands(), call)}; });
        } else {
            runner_.run(id);
            finishCustomFunction(runner_, id, firstKernel_);
        }
    }

    HeadOperands headOperands() {
        const Op& op = graph_.ops[chunked_.head];
        HeadOperands head{.stored = runner_.fetch(op.inputs), .autocast = runner_.autocastType(op)};
        head.stored.resize(3);
        head.cached = head.stored;
        if (head.autocast) {
            for (const int parameter : {2, 1})
                head.cached[parameter] = runner_.cachedCast(head.stored[parameter], *head.autocast);
        }
        return head;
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
                const StorageId read = runner_.valueOf(input)->storage;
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
            Storage& storage = step_.storages[runner_.valueOf(id)->storage];
            if (storage.role == StorageRole::Activation)
                storage.lastUse = std::max(storage.lastUse, firstKernel_[until.value + 1] - 1);
        }
    }

    Step& step_;
    const Graph& graph_;
    OperatorRunner& runner_;
    Tracer& t_;
    std::vector<int> firstKernel_, firstSave_;  ///< By operator.
    LossChain chunked_;                         ///< Empty unless the loss is chunked.
};

}  // namespace

void runForward(Step& step, OperatorRunner& runner) {
    ForwardPass(step, runner).run();
}

}  // namespace tidemark
