#pragma once

#include "analysis/step/step.h"

namespace tidemark {

/// `buildStep` for a graph that infers its shapes. Its rules turn it into ATen calls at the setup's sizes, those are
/// simulated like any others, and the step is then put in terms of the file's operators and tensors.
Step buildTranslatedStep(std::shared_ptr<const Graph> graph, const Setup& setup);

}  // namespace tidemark
