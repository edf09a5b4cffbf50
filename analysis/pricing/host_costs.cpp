#include "analysis/pricing/host_costs.h"

#include <algorithm>

namespace tidemark {
namespace {

// In a device's `dispatchSeconds`, which is for a bare operator. A model's kernel also comes with views, module calls
// and autograd's nodes, and a repeated one with Python hooks on all that it saves, in both passes. These four are from
// a Llama of 256 tokens on an H200, which waits for the host throughout.
constexpr double withoutAutograd = 1.6, withAutograd = 2.4, whenRepeated = 6.5, perListedTensor = 0.1;
/// cuDNN looks up a plan and launches copies as well, for each of a convolution's products.
constexpr double perConvolution = 3;

}  // namespace

HostCosts::HostCosts(const Step& step) : training_(step.setup.mode == Mode::Train) {
    const Device& device = step.setup.device;
    if (device.backend != Backend::Cuda || device.dispatchSeconds == 0) return;
    const auto isStated = [](const Op& op) { return op.forwardSeconds.has_value(); };
    if (std::ranges::none_of(step.graph->ops, isStated)) unit_ = device.dispatchSeconds;
}

double HostCosts::secondsOf(const Kernel& kernel, bool repeat) const {
    if (kernel.phase == Phase::Update) return unit_ * (1 + perListedTensor * static_cast<double>(kernel.reads.size()));
    const int products = kernel.engine != Engine::Convolution ? 0 : kernel.phase == Phase::Backward ? 2 : 1;
    return unit_ * ((repeat ? whenRepeated : training_ ? withAutograd : withoutAutograd) + products * perConvolution);
}

}  // namespace tidemark
