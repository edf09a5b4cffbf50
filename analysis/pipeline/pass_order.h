#pragma once

#include "analysis/step/pipeline_run.h"

namespace tidemark {

/// Throws InputError, with the nearest number that can, if the schedule cannot run so many micro-batches.
void checkMicroBatches(const Setup& setup);

/// Sets the passes and the crowds, by the setup's schedule.
void orderPasses(const Setup& setup, PipelineRun& pipeline);

}  // namespace tidemark
