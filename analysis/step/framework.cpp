#include "analysis/step/framework.h"

namespace tidemark {

Masters mastersOf(const Setup& setup) {
    if (setup.mode != Mode::Train) return Masters::None;
    if (setup.sharder == Sharder::DeepSpeed) return Masters::Copies;
    if (updatesOnHost(setup) && !setup.offload.contains(Offload::Weights)) return Masters::Copies;
    const bool asked = setup.precision == Precision::Bf16Master;
    if (setup.sharding != Sharding::Zero3) return asked ? Masters::Copies : Masters::None;
    return asked || (runsOnAccelerate(setup) && autocastTypeOf(setup)) ? Masters::Shards : Masters::None;
}

std::optional<DType> autocastTypeOf(const Setup& setup) {
    if (setup.precision == Precision::AutocastBf16) return DType::BFloat16;
    if (setup.precision == Precision::AutocastFp16) return DType::Float16;
    return std::nullopt;
}

bool runsOnAccelerate(const Setup& setup) {
    return setup.recipe == Recipe::Trainer || setup.recipe == Recipe::Accelerate;
}

Sharding usualShardingOf(Recipe recipe) {
    if (recipe == Recipe::Torchtitan) return Sharding::Zero3;
    if (recipe == Recipe::Megatron) return Sharding::Zero1;
    return recipe == Recipe::DeepSpeed ? Sharding::Zero2 : Sharding::Ddp;
}

std::string whyNotUseHost(const Device& device) {
    return device.hostLinkBytesPerSecond > 0 ? "" : device.label + " has no 'host_link_bytes_per_second'";
}

bool updatesOnHost(const Setup& setup) {
    return setup.mode == Mode::Train &&
           (setup.offload.contains(Offload::Optimizer) || setup.offload.contains(Offload::Weights));
}

bool fusesInLayers(const Setup& setup) {
    using enum FusedKernel;
    const std::set<FusedKernel>& kernels = setup.fusedKernels;
    return setup.recipe == Recipe::Megatron || kernels.contains(RmsNorm) || kernels.contains(Rope) ||
           kernels.contains(SwiGlu);
}

}  // namespace tidemark
