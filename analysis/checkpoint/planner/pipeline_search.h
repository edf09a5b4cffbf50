#pragma once

#include "analysis/checkpoint/frontier.h"

namespace tidemark {

/// Each rank of a pipeline has its own memory, so it gets a frontier of its own, in which what a layer saves counts
/// once for each micro-batch in flight. A point of the whole is every rank's fastest plan within one peak.
Frontier searchPipeline(const Step& step, const Stages& stages, const SearchOptions& options);

}  // namespace tidemark
