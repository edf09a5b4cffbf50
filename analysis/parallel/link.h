#pragma once

#include <vector>

#include "analysis/step/step.h"

namespace tidemark {

/// One device's link in a ring, working beside the kernels of one micro-batch. Calls come in the order of time.
class Link {
public:
    explicit Link(const Step& step);

    /// Queues an all-gather or a reduce-scatter of a buffer of `whole` bytes, as the kernel before `kernel` ends.
    /// Gives the time at which it is done.
    double send(Bytes whole, int kernel);
    /// `kernel` cannot start before that time.
    void waitFor(double done, int kernel);
    void waitForAll(int kernel) { waitFor(freeAt_, kernel); }

    const Communication& total() const { return total_; }

private:
    double timeOf(int kernel) const { return starts_[kernel] + total_.exposedSeconds; }

    const Setup& setup_;
    std::vector<double> starts_;  ///< Of each kernel, if nothing waits.
    double freeAt_ = 0;
    Communication total_;
};

}  // namespace tidemark
