#pragma once

#include <span>

#include "analysis/step/step.h"

namespace tidemark {

/// Throws InputError for a pipeline that cannot be, or that is not modelled together with the setup's other options.
void checkPipeline(const Graph& graph, const Setup& setup);

/// By rank, those of these weights that its forward kernels read, as places in the list. Tied ones may be on several.
std::vector<std::vector<int>> weightsByRank(const Step& step, std::span<const StorageId> weights);

/// Gives each kernel and storage of a finished step its rank, adds what passes between stages, and sets
/// `Step::pipeline`. The update's kernels have their ranks already.
void stagePipeline(Step& step);

/// Sets a pipeline's `modelStateBytes` to those of the rank that has most, or of the one that the setup shows.
void countStateByRank(Step& step);

}  // namespace tidemark
