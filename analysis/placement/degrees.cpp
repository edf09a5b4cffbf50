#include "analysis/placement/degrees.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "analysis/graph/layout.h"
#include "analysis/placement/structure.h"

namespace tidemark {
namespace {

/// "the nearest that does is 2 or 4"
std::string nearestDivisors(std::int64_t whole, int asked) {
    std::int64_t below = 1, above = 0;
    for (std::int64_t small = 1; small <= whole / small; ++small) {
        if (whole % small != 0) continue;
        for (const std::int64_t divisor : {small, whole / small}) {
            if (divisor < asked) below = std::max(below, divisor);
            if (divisor > asked && (above == 0 || divisor < above)) above = divisor;
        }
    }
    return fmt::format("the nearest that does is {}{}", below, above > 0 ? fmt::format(" or {}", above) : "");
}

std::string headsInWords(std::int64_t heads) {
    return fmt::format("{} key-value head{}", heads, heads == 1 ? "" : "s");
}

std::string whyNotSplitTensors(const Divisibility& model, int degree) {
    if (model.heads == 0 && model.widths == 0)
        return "tensor parallelism needs attention or feed-forward layers, and the graph has none that can be split";
    if (model.tensor() % degree == 0) return {};
    const std::string part = model.heads % degree != 0
                                 ? headsInWords(model.heads)
                                 : fmt::format("feed-forward layers, which are multiples of {} wide", model.widths);
    return fmt::format("tensor-parallel {} does not divide the model's {}: {}", degree, part,
                       nearestDivisors(model.tensor(), degree));
}

std::string whyNotSplitContext(const Divisibility& model, const Setup& setup) {
    if (!model.whyNoContext.empty() || setup.contextExchange == ContextExchange::Ring) return model.whyNoContext;
    const std::int64_t heads = std::max<std::int64_t>(1, model.heads / setup.tensorParallel);
    if (heads % setup.contextParallel == 0) return {};
    return fmt::format("context-parallel {} by all-to-all does not divide the {} of {}: {}, or exchange by ring",
                       setup.contextParallel, headsInWords(heads),
                       setup.tensorParallel > 1 ? "each tensor-parallel rank" : "the model",
                       nearestDivisors(heads, setup.contextParallel));
}

std::string whyNotSplitExperts(const Divisibility& model, int degree) {
    if (model.experts == 0)
        return "expert parallelism needs experts that run as grouped products, and the graph has none";
    if (model.experts % degree == 0) return {};
    return fmt::format("expert-parallel {} does not divide the model's {} experts: {}", degree, model.experts,
                       nearestDivisors(model.experts, degree));
}

std::string whyNoContextIn(const Graph& graph, const Structure& structure) {
    if (structure.fusedAttentions.empty() || structure.queries.size() > structure.fusedAttentions.size())
        return "context parallelism needs all attention to be scaled_dot_product_attention";
    const auto isFree = [&](const Axis& axis) { return !labelOfAxis(graph, axis).empty(); };
    if (std::ranges::any_of(structure.queries, isFree)) return {};
    return "context parallelism needs a graph whose sequence is a symbolic size, as tidemark.capture makes it";
}

}  // namespace

std::int64_t Divisibility::tensor() const {
    return std::max<std::int64_t>(1, std::gcd(heads, widths));
}

Divisibility divisibilityOf(const Graph& graph, const Structure& structure) {
    Divisibility model{.whyNoContext = whyNoContextIn(graph, structure)};
    for (const Reach& block : structure.blocks) {
        std::int64_t& whole = block.attentions.empty() ? model.widths : model.heads;
        for (const Axis& axis : block.axes) whole = std::gcd(whole, structure.axes.extentOf(axis));
    }
    for (const Mixture& mixture : structure.mixtures) {
        model.experts = std::gcd(model.experts, mixture.experts);
        for (const TensorId id : mixture.weights) {
            const Tensor& weight = graph.tensors[id];
            if (weight.role != TensorRole::Parameter) continue;
            model.expertElements += elementsOf({mixture.experts, weight.shape[1].exported, weight.shape[2].exported});
        }
    }
    return model;
}

Divisibility divisibilityOf(const Graph& graph) {
    return divisibilityOf(graph, Structure(graph));
}

std::string whyNotPlace(const Divisibility& model, const Setup& setup) {
    std::string reason;
    if (setup.tensorParallel > 1) reason = whyNotSplitTensors(model, setup.tensorParallel);
    if (reason.empty() && setup.contextParallel > 1) reason = whyNotSplitContext(model, setup);
    if (reason.empty() && setup.expertParallel > 1) reason = whyNotSplitExperts(model, setup.expertParallel);
    return reason;
}

}  // namespace tidemark
