#pragma once

#include "src/cli/options.h"

// These replace the process with the window's executable, so that the command itself needs no Qt.
namespace tidemark {

int runWindow(const Options& options);
int runRender(const Options& options);
int runReport(const Options& options);

}  // namespace tidemark
