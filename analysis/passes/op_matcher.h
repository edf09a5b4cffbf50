#pragma once

#include <initializer_list>

#include "analysis/forward/program.h"

namespace tidemark {

/// Finds chains of operators by what they do, for passes that fuse them. Asking about no operator gives none.
class OpMatcher {
public:
    using Types = std::initializer_list<std::string_view>;

    explicit OpMatcher(const Graph& graph);

    bool is(OpId op, Types types) const;
    /// None if the operator has no such input.
    TensorId input(OpId op, int index = 0) const;
    /// The operator that makes the tensor, if it has one of these types.
    OpId maker(TensorId tensor, Types types) const;
    /// The one operator that reads the results of `op`, if it has one of these types.
    OpId reader(OpId op, Types types) const;
    /// Of an operator with two inputs, the one that `maker` does not make.
    TensorId otherInput(OpId op, OpId maker) const;

    /// Has `last` do the work of `ops` too. Does nothing, and gives false, if something else needs their results, or
    /// any of them is rewritten already, or autograd sees only some. Absent operators are skipped.
    bool fuse(Program& program, std::vector<OpId> ops, OpId last, decltype(Instruction::fused) fused) const;

private:
    const Graph& graph_;
    Table<TensorId, std::vector<OpId>> readers_;  ///< The graph's outputs have one that is none.
};

}  // namespace tidemark
