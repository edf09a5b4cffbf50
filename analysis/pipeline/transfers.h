#pragma once

#include "analysis/step/pipeline_run.h"

namespace tidemark {

/// Adds the sends between stages and the buffers at both their ends, and sets each stage's `receivedBytes` and
/// stand-ins. Kernels go on reading the sender's storage, so what depends on what stays as it is.
void addTransfers(Step& step, PipelineRun& pipeline);

}  // namespace tidemark
