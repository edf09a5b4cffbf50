#include "analysis/parallel/link.h"

#include <algorithm>

namespace tidemark {

Link::Link(const Step& step) : setup_(step.setup), starts_{0} {
    for (const Kernel& kernel : step.kernels) starts_.push_back(starts_.back() + kernel.seconds);
}

double Link::send(Bytes whole, int kernel) {
    if (whole == 0) return 0;
    const Bytes sent = whole - whole / setup_.ranks;
    const double seconds = setup_.device.launchSeconds + static_cast<double>(sent) / setup_.device.linkBytesPerSecond;
    total_.bytes += sent;
    total_.seconds += seconds;
    return freeAt_ = std::max(freeAt_, timeOf(kernel)) + seconds;
}

void Link::waitFor(double done, int kernel) {
    total_.exposedSeconds += std::max(0.0, done - timeOf(kernel));
}

}  // namespace tidemark
