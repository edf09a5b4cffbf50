#pragma once

#include <string>

#include "analysis/graph/graph.h"
#include "analysis/step/setup.h"

namespace tidemark {

struct Structure;

/// Which parallel degrees a model allows, at any size. Every number is 0 if the model has no such part.
struct Divisibility {
    std::int64_t heads = 0;   ///< Those of attention's keys and values, which are the fewest.
    std::int64_t widths = 0;  ///< The greatest common divisor of the feed-forward layers' inner widths.
    std::int64_t experts = 0;
    std::int64_t expertElements = 0;  ///< Of all the routed experts' parameters.
    std::string whyNoContext;         ///< Empty if its sequence can be split.

    /// What a tensor-parallel degree must divide; 1 if nothing can be split.
    std::int64_t tensor() const;
};

/// Takes about as long as a tenth of `buildStep`. For an ONNX file, give it `Step::lowered`.
Divisibility divisibilityOf(const Graph& graph);
Divisibility divisibilityOf(const Graph& graph, const Structure& structure);

/// Why the model cannot have the setup's tensor, context and expert degrees, and the nearest that it can; or empty.
std::string whyNotPlace(const Divisibility& model, const Setup& setup);

}  // namespace tidemark
