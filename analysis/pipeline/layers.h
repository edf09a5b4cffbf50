#pragma once

#include "analysis/step/step.h"

// A pipeline cuts a model between its repeated layers. What comes before them goes with the first stage, and what
// comes after them with the last.
namespace tidemark {

/// The model's repeated layers, in the order of their calls.
std::vector<CallId> layersOf(const Graph& graph);

int stageCountOf(const Setup& setup);

/// How many layers each stage has: the setup's, or else as even as can be. Throws InputError, with the nearest split
/// that can be made, for one that cannot.
std::vector<int> stageLayersOf(const Setup& setup, int layers);

/// The outermost modules that lie wholly within each stage of a step's pipeline.
std::vector<std::vector<std::string>> modulesOfStages(const Step& step);

/// The forward kernels of each stage, once the forward pass has been run.
std::vector<Range> forwardOfStages(const Step& step);

}  // namespace tidemark
