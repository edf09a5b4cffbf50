#pragma once

#include "analysis/memory/schedule.h"

namespace tidemark {

/// Makes a pipeline's schedule of one that was made as for a single device. Runs and lifetimes get their ranks, and
/// each pass gets what the other micro-batches hold when it is at its fullest.
void spreadOverRanks(const Step& step, Schedule& schedule);

/// Each rank's own runs and lifetimes, for its allocator. The micro-batches in flight are there tensor by tensor.
std::vector<Schedule> schedulesOfRanks(const Step& step, const Schedule& schedule);

}  // namespace tidemark
