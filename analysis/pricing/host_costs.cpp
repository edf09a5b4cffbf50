#include "analysis/pricing/host_costs.h"

#include <algorithm>
#include <array>

namespace tidemark {
namespace {

// In a device's `dispatchSeconds`, which is for a bare operator. A model's kernel also comes with views, module calls
// and autograd's nodes, and a repeated one with Python hooks on all that it saves, in both passes. These four are from
// a Llama of 256 tokens on an H200, which waits for the host throughout.
constexpr double withoutAutograd = 1.6, withAutograd = 2.4, whenRepeated = 6.5, perListedTensor = 0.1;
// The package's Python took 45, 125 and 233 µs on a host whose operators would take about 8 on a GPU: docs/times.md.
constexpr double whenWatched = 5.6, whenReplayed = 15.6, whenDropped = 29;
/// cuDNN looks up a plan and launches copies as well, for each of a convolution's products.
constexpr double perConvolution = 3;

}  // namespace

HostCosts::HostCosts(const Step& step) : training_(step.setup.mode == Mode::Train) {
    const Device& device = step.setup.device;
    if (device.backend != Backend::Cuda || device.dispatchSeconds == 0) return;
    const auto isStated = [](const Op& op) { return op.forwardSeconds.has_value(); };
    if (std::ranges::none_of(step.graph->ops, isStated)) unit_ = device.dispatchSeconds;
}

double HostCosts::secondsOf(const Kernel& kernel, By launcher) const {
    if (kernel.phase == Phase::Update) return unit_ * (1 + perListedTensor * static_cast<double>(kernel.reads.size()));
    const int products = kernel.engine != Engine::Convolution ? 0 : kernel.phase == Phase::Backward ? 2 : 1;
    const double own = training_ ? withAutograd : withoutAutograd;
    const std::array units{own, whenRepeated, own + whenWatched, whenReplayed, whenDropped, 1.0};
    return unit_ * (units.at(static_cast<std::size_t>(launcher)) + products * perConvolution);
}

}  // namespace tidemark
