#pragma once

#include "analysis/buffers/uses.h"

namespace tidemark::test {

/// A step with what the analyses take.
struct EvaluatedStep {
    explicit EvaluatedStep(Step built, const BoundPlan& plan = {})
        : step(std::move(built)), evaluation(evaluate(step, plan)), uses(step, evaluation.schedule) {}
    EvaluatedStep(const EvaluatedStep&) = delete;

    Step step;
    Evaluation evaluation;
    Uses uses;
};

/// A tangle of branches, views and in-place operators; for training or inference, and some with modules recomputed.
EvaluatedStep randomStep(std::uint64_t seed, int operators);

}  // namespace tidemark::test
