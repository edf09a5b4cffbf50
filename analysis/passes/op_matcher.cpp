#include "analysis/passes/op_matcher.h"

#include <algorithm>

namespace tidemark {

OpMatcher::OpMatcher(const Graph& graph) : graph_(graph), readers_(graph.tensors.size()) {
    for (const OpId id : graph.ops.ids()) {
        if (graph.ops[id].outputs.empty()) continue;  // It only asserts something.
        for (const TensorId read : graph.ops[id].inputs) readers_[read].push_back(id);
    }
    for (const TensorId output : graph.outputs) readers_[output].emplace_back();
}

bool OpMatcher::is(OpId op, Types types) const {
    return op && std::ranges::count(types, graph_.ops[op].type) > 0;
}

TensorId OpMatcher::input(OpId op, int index) const {
    return op && index < std::ssize(graph_.ops[op].inputs) ? graph_.ops[op].inputs[index] : TensorId();
}

OpId OpMatcher::maker(TensorId tensor, Types types) const {
    return tensor && is(graph_.tensors[tensor].producer, types) ? graph_.tensors[tensor].producer : OpId();
}

OpId OpMatcher::reader(OpId op, Types types) const {
    if (!op) return {};
    OpId found;
    for (const TensorId output : graph_.ops[op].outputs) {
        for (const OpId each : readers_[output]) {
            if (!is(each, types) || (found && found != each)) return {};
            found = each;
        }
    }
    return found;
}

TensorId OpMatcher::otherInput(OpId op, OpId maker) const {
    if (!op || graph_.ops[op].inputs.size() != 2) return {};
    return input(op, graph_.tensors[input(op, 0)].producer == maker ? 1 : 0);
}

bool OpMatcher::fuse(Program& program, std::vector<OpId> ops, OpId last, decltype(Instruction::fused) fused) const {
    std::erase(ops, OpId());
    const auto isFree = [&](OpId id) {
        const Instruction& own = program.instructions[id];
        return !own.absorbed && !own.fused && graph_.ops[id].gradEnabled == graph_.ops[last].gradEnabled;
    };
    const auto isWithin = [&](OpId id) { return id == last || std::ranges::count(ops, id) > 0; };
    if (!last || graph_.ops[last].outputs.size() != 1 || !isFree(last)) return false;
    for (const OpId id : ops) {
        const auto staysWithin = [&](TensorId made) { return std::ranges::all_of(readers_[made], isWithin); };
        if (!isFree(id) || !std::ranges::all_of(graph_.ops[id].outputs, staysWithin)) return false;
    }
    for (const OpId id : ops) program.instructions[id].absorbed = true;
    program.instructions[last].fused = std::move(fused);
    return true;
}

}  // namespace tidemark
