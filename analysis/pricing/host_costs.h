#pragma once

#include "analysis/step/step.h"

namespace tidemark {

/// How long eager PyTorch takes on the host to launch each of a step's kernels. It is nothing on a CPU, where that is
/// part of the kernel, and in a graph that states its times.
class HostCosts {
public:
    explicit HostCosts(const Step& step);

    double secondsOf(const Kernel& kernel, bool repeat) const;

private:
    double unit_ = 0;
    bool training_;
};

}  // namespace tidemark
