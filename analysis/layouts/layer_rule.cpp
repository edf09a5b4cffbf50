#include "analysis/layouts/layer_rule.h"

#include <fmt/core.h>

#include "analysis/checkpoint/rules.h"
#include "analysis/pipeline/layers.h"
#include "analysis/support/error.h"
#include "analysis/support/text.h"

namespace tidemark {
namespace {

std::vector<int> keptSelectively(const Step& step, CallId layer) {
    std::vector<int> kept;
    int products = 0;
    const Range kernels = step.calls[layer].kernels;
    for (int index = kernels.begin; index < kernels.end; ++index) {
        const Kernel& kernel = step.kernels[index];
        if (kernel.outputs.empty()) continue;
        const bool chosen = kernel.family == "attention" || (kernel.family == "matmul" && products++ % 2 == 0);
        if (chosen && whyNotKeep(step, index).empty()) kept.push_back(index);
    }
    return kept;
}

}  // namespace

std::string LayerRule::name() const {
    if (kind == Kind::First) return fmt::format("first-{}-layers", count);
    if (kind == Kind::Every) return fmt::format("every-{}-layers", count);
    if (kind == Kind::Selective) return "selective";
    return kind == Kind::All ? "all-layers" : "none";
}

std::string LayerRule::words(bool inPipeline) const {
    if (kind == Kind::First)
        return fmt::format("recomputes {} layer{}{}", count, count > 1 ? "s" : "", inPipeline ? " a stage" : "");
    if (kind == Kind::Every) return fmt::format("recomputes 1 layer in {}", count);
    if (kind == Kind::Selective) return "recomputes selectively";
    return kind == Kind::All ? "recomputes all layers" : "no checkpoints";
}

std::optional<LayerRule> layerRuleNamed(std::string_view name) {
    using enum LayerRule::Kind;
    const std::string typed = squeezed(name);
    std::string digits = typed;
    std::erase_if(digits, [](unsigned char letter) { return std::isdigit(letter) == 0; });
    const int count = parseNumber<int>(digits).value_or(0);
    for (const LayerRule rule : {LayerRule{All}, {Selective}, {First, count}, {Every, count}}) {
        if (rule.name() == typed && (count > 0 || digits.empty())) return rule;
    }
    return std::nullopt;
}

std::vector<std::vector<CallId>> layersByStage(const Step& step) {
    const std::vector<CallId> layers = layersOf(*step.graph);
    std::vector<std::vector<CallId>> stages;
    auto next = layers.begin();
    for (const int count : stageLayersOf(step.setup, static_cast<int>(layers.size()))) {
        stages.emplace_back(next, next + count);
        next += count;
    }
    return stages;
}

BoundPlan planOf(const LayerRule& rule, const Step& step) {
    using enum LayerRule::Kind;
    if (rule.kind == None) return {};
    const auto stages = layersByStage(step);
    if (stages.size() == 1 && stages.front().empty())
        refuse("the plan '{}' needs a model with repeated layers", rule.name());
    BoundPlan plan;
    std::vector<int> seenOnRank(step.setup.pipelineParallel, 0);
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
        for (int place = 0; place < std::ssize(stages[stage]); ++place) {
            const int ordinal = ++seenOnRank[stage % seenOnRank.size()];
            if ((rule.kind == First && place >= rule.count) || (rule.kind == Every && ordinal % rule.count != 0))
                continue;
            const CallId layer = stages[stage][place];
            if (!whyNotRecompute(step, {&layer, 1}).empty()) continue;
            plan.regions.push_back(
                {{layer}, rule.kind == Selective ? keptSelectively(step, layer) : std::vector<int>()});
        }
    }
    normalize(step, plan);
    if (const std::string why = whyNotApply(step, plan); !why.empty()) refuse("the plan '{}': {}", rule.name(), why);
    return plan;
}

std::vector<LayerRule> ladderOf(Recipe recipe, const Step& step) {
    using enum LayerRule::Kind;
    const auto stages = layersByStage(step);
    const auto longest = static_cast<int>(std::ranges::max(stages, {}, &std::vector<CallId>::size).size());
    std::vector<LayerRule> ladder{{None}};
    if (longest == 0) return ladder;
    if (recipe == Recipe::Torchtitan) {
        const int onRank = longest * static_cast<int>(stages.size()) / step.setup.pipelineParallel;
        for (int count = onRank; count > 1; --count) ladder.push_back({Every, count});
    } else {
        for (int count = 1; count < longest; ++count) ladder.push_back({First, count});
    }
    ladder.push_back({All});
    return ladder;
}

bool hasSelectiveRule(Recipe recipe) {
    return recipe == Recipe::Torchtitan || recipe == Recipe::Plain;
}

std::optional<LayerRule> ruleFor(Recipe recipe, const Simulation& planned) {
    if (!planned.applicable) return std::nullopt;
    std::vector<LayerRule> rules = ladderOf(recipe, planned.step());
    if (hasSelectiveRule(recipe)) rules.push_back({LayerRule::Kind::Selective});
    for (const LayerRule& rule : rules) {
        try {
            if (planOf(rule, planned.step()) == planned.plan) return rule;
        } catch (const InputError&) {
            continue;  // This step cannot apply that rule, so its plan is another.
        }
    }
    return std::nullopt;
}

}  // namespace tidemark
