#pragma once

#include "analysis/checkpoint/strategies/remat_problem.h"
#include "analysis/step/step.h"

namespace tidemark {

/// The step with kernel i as node i, so that an order of the problem can go straight to `scheduleOrder`.
RematProblem problemOf(const Step& step);

}  // namespace tidemark
