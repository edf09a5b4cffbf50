#pragma once

#include <QString>

#include "src/document/state.h"

// What the inspector says, as markup in which all text from a file is escaped. A link is "op:12" or "life:7", an
// index into the graph's operators or the result's lifetimes.
namespace tidemark {

/// Shapes, costs, source and the largest tensors that it holds. An empty part stands for the whole model.
QString pageOfPart(const Result& result, const Part& part);

/// What a tensor is, who made it and why it is alive.
QString pageOfTensor(const Result& result, const Lifetime& lifetime);

}  // namespace tidemark
