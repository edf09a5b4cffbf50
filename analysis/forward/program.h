#pragma once

#include "analysis/ops/rule.h"

namespace tidemark {

class OperatorRunner;

/// How one operator of the graph is to be run. By default, by its rule and as exported.
struct Instruction {
    std::optional<DType> autocast;
    /// In place of autocast and the rule: it does the work of the absorbed operators before it too.
    std::function<Values(OperatorRunner&, Invocation&)> fused;
    /// A later, fused operator does its work, so its result is never made.
    bool absorbed = false;
    /// In place of the rule alone, unless it is fused.
    std::function<Values(Invocation&)> lower;
    /// Changes the results before any other operator sees them.
    std::function<void(Values&)> after;

    /// `lower`, or else the rule's; empty if there is neither. For a pass that wraps it.
    std::function<Values(Invocation&)> loweringOf(const Op& op) const {
        const Rule* rule = RuleTable::instance().find(op.type);
        return lower || rule == nullptr ? lower : rule->lower;
    }
};

/// What passes rewrite before the graph is run. It lies over the graph, which steps share and which stays as read.
struct Program {
    Table<TensorId, Value> values;  ///< Those of the parameters, buffers and inputs; running the graph adds the rest.
    Table<OpId, Instruction> instructions;
};

}  // namespace tidemark
