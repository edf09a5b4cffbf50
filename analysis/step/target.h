#pragma once

#include <string_view>

namespace tidemark {

/// Which elements of a plan the user's runtime can apply. Every one can recompute a whole module in all its calls.
struct Target {
    bool spans = true;        ///< Regions over several modules.
    bool singleCalls = true;  ///< Regions on only some of a module's calls.
    bool kernels = true;      ///< Kept and dropped ones.
    std::string_view when;    ///< Ends a refusal: "when weights are sharded".

    static constexpr Target eager() { return {}; }
    static constexpr Target wholeModules() { return {false, false, false, "when that is asked for"}; }
    static constexpr Target fsdp() { return {false, true, true, "when weights are sharded"}; }
    /// Only PyTorch's own checkpoint can run a Triton kernel again.
    static constexpr Target fusedKernels() { return {false, false, false, "with fused kernels in the layers"}; }
    /// What `--regions-only` and "Whole modules only" choose.
    static constexpr Target wholeModulesIf(bool only) { return only ? wholeModules() : eager(); }

    bool allowsAll() const { return spans && singleCalls && kernels; }
    /// What both allow.
    Target operator&(const Target& other) const {
        return {spans && other.spans, singleCalls && other.singleCalls, kernels && other.kernels,
                other.allowsAll() ? when : other.when};
    }
    bool operator==(const Target&) const = default;
};

}  // namespace tidemark
