#pragma once

#include "analysis/pricing/roofline.h"
#include "analysis/step/step.h"

namespace tidemark {

/// Read off the kernel's tensors.
Geometry geometryOf(const Step& step, const Kernel& kernel);

}  // namespace tidemark
