#pragma once

#include "analysis/step/step.h"

namespace tidemark {

/// How long eager PyTorch takes on the host to launch each of a step's kernels. It is nothing on a CPU, where that is
/// part of the kernel, and in a graph that states its times.
class HostCosts {
public:
    explicit HostCosts(const Step& step);

    /// What launches a run.
    enum class By : std::uint8_t {
        Model,
        Checkpoint,  ///< PyTorch's, as it runs a module again.
        Recorder,    ///< The model, while the package watches.
        Region,      ///< The package, which has recorded it. This and the next include the recording.
        Drop,
        Compiled,  ///< Generated code, without autograd or module calls.
    };

    double secondsOf(const Kernel& kernel, By launcher = By::Model) const;

private:
    double unit_ = 0;
    bool training_;
};

}  // namespace tidemark
