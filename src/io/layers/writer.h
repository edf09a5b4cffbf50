#pragma once

#include <string>

#include "analysis/step/step.h"

namespace tidemark {

/// The step's graph at its sizes, in Tidemark's own format or as DOT with the same fields. Either reads back to the
/// same step. An ONNX graph is written as the ATen calls that it was simulated as.
std::string graphAsJson(const Step& step);
std::string graphAsDot(const Step& step);

}  // namespace tidemark
