#pragma once

#include "analysis/options/option.h"

// The options of tensor, context and expert parallelism.
namespace tidemark {

SetupOption tensorParallelEntry();
SetupOption tensorSplitEntry();
SetupOption contextParallelEntry();
SetupOption contextExchangeEntry();
SetupOption expertParallelEntry();
SetupOption expertImbalanceEntry();

}  // namespace tidemark
