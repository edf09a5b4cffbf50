#pragma once

#include "analysis/step/step.h"

namespace tidemark {

/// After the step has been run, and before it is priced: partitions and fuses each graph, frees its tensors as
/// generated code does, and sets `Step::compilation`.
void compileStep(Step& step, const Table<OpId, int>& graphOf);

}  // namespace tidemark
