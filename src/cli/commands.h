#pragma once

#include "analysis/step/step.h"
#include "src/cli/options.h"

// Each command prints its result and gives the exit status. Bad input is an InputError.
namespace tidemark {

int runAnalyze(const Options& options);
int runPlan(const Options& options);
int runFrontier(const Options& options);

/// Reads the model and builds its step under the options' setup.
Step loadStep(const Options& options);

}  // namespace tidemark
