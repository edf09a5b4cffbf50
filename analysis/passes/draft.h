#pragma once

#include "analysis/forward/program.h"
#include "analysis/passes/gradient_policy.h"
#include "analysis/passes/update.h"

namespace tidemark {

/// A step being built. Each pass reads its own options from the setup and leaves their effect here, so that no later
/// code has to ask about them.
struct Draft {
    explicit Draft(Step& built) : step(built), setup(built.setup), tracer(built) {}

    Step& step;
    const Setup& setup;
    Tracer tracer;
    Program program;
    std::vector<std::int64_t> wholeSymbols;  ///< If not empty, the step's are one rank's until the program has run.

    // What the policies are made from.
    Accumulation accumulation;
    UpdateRule updateRule;
    UpdateTime updateTime = UpdateTime::AfterBackward;
};

}  // namespace tidemark
