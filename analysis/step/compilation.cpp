#include "analysis/step/compilation.h"

#include <fmt/format.h>

#include <algorithm>

namespace tidemark {

std::span<const int> fusedWith(const Step& step, int kernel) {
    const int fusion = compiledPart(step, kernel).fusion;
    return fusion < 0 ? std::span<const int>() : step.compilation->fusions[fusion];
}

std::string launchName(const Step& step, int kernel) {
    constexpr std::size_t mostNamed = 6;
    const std::span<const int> members = fusedWith(step, kernel);
    if (members.size() < 2) return std::string(step.kernels[kernel].name);
    std::vector<std::string_view> names;
    for (const int member : members) {
        const std::string_view name = step.kernels[member].family;
        if (std::ranges::count(names, name) > 0) continue;
        names.push_back(names.size() < mostNamed ? name : "…");
        if (names.size() > mostNamed) break;
    }
    return fmt::format("fused {}", fmt::join(names, ", "));
}

double launchSeconds(const Step& step, int kernel) {
    double seconds = step.kernels[kernel].seconds;
    for (const int member : fusedWith(step, kernel)) seconds += member == kernel ? 0 : step.kernels[member].seconds;
    return seconds;
}

}  // namespace tidemark
