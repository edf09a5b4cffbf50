#pragma once

#include "analysis/step/step.h"

namespace tidemark {

/// Gives the kernels of each operator whose time the file states exactly that time between them.
void applyStatedTimes(Step& step);

}  // namespace tidemark
