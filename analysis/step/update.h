#pragma once

#include "analysis/ops/tracer.h"

namespace tidemark {

/// Adds the optimizer's state and its update for these parameters, whose `grad` is complete. On several devices a
/// kernel comes first that stands for the time that communication adds.
void runUpdate(Step& step, Tracer& tracer, const Values& parameters);

}  // namespace tidemark
