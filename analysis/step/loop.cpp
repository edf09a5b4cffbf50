#include "analysis/step/loop.h"

#include "analysis/graph/arguments.h"
#include "analysis/support/error.h"

namespace tidemark {

Values finishLoop(Invocation& end, OpId id, Table<TensorId, Value>& values, const std::vector<int>& firstKernel,
                  const std::function<void(OpId)>& runOp) {
    constexpr int mostKernels = 1'000'000;
    Tracer& t = end.t;
    const auto& ops = t.step().graph->ops;
    const auto listed = [&](std::string_view name) {
        const auto* ids = argumentAs<std::vector<TensorId>>(end.op, name);
        return ids != nullptr ? *ids : std::vector<TensorId>();
    };
    const auto current = [&](std::string_view name) {
        Values now;
        for (const TensorId tensor : listed(name)) now.push_back(values[tensor]);
        return now;
    };
    const int begin = id.value - static_cast<int>(end.integer("body_ops", 0));
    const int bodyStart = firstKernel.at(begin);
    const Values sequences = current("sequences");
    const std::int64_t turns = sequences.empty() ? end.integer("turns", 1) : sequences.front()->size(0);

    // The graph's tensors go on meaning those of the first turn.
    std::vector<std::pair<TensorId, Value>> firstTurn;
    for (const TensorId tensor : listed("carried_in")) firstTurn.emplace_back(tensor, values[tensor]);
    for (OpId op{begin}; op != id; ++op.value) {
        for (const TensorId tensor : ops[op].outputs) firstTurn.emplace_back(tensor, values[tensor]);
    }
    std::vector<Values> rows(listed("rows").size());
    for (std::int64_t turn = 0; turn < std::max<std::int64_t>(turns, 1); ++turn) {
        if (turns > mostKernels || t.now() > mostKernels)
            refuse("a loop of {} turns makes the forward pass longer than {} kernels", turns, mostKernels);
        if (turn > 0) {
            const Values carried = current("carried_out");
            for (std::size_t i = 0; const TensorId tensor : listed("carried_in")) values[tensor] = carried.at(i++);
            const Values arguments = current("carried_in");
            for (OpId op{begin}; op != id; ++op.value) runOp(op);
            for (Value argument : arguments) t.hold(argument);
        }
        for (std::size_t i = 0; Value row : current("rows")) rows[i++].push_back(row);
    }
    Values results = current("carried_out");
    for (const Values& each : rows) results.push_back(stack(t, each));
    for (const auto& [tensor, value] : firstTurn) values[tensor] = value;
    t.makeOpaque(bodyStart);
    if (turns > 1 && t.gradEnabled)
        t.assume("Loops are taken to save what plain Python loops would. PyTorch's own can take over twice as much.");
    return results;
}

}  // namespace tidemark
