#pragma once

#include <optional>
#include <string>

#include "analysis/simulation/simulation.h"

namespace tidemark {

/// A plan that training frameworks can be told in a setting, and the command in a word.
struct LayerRule {
    enum class Kind : std::uint8_t {
        None,
        All,
        First,      ///< So many layers of each pipeline stage: Megatron-LM's block method.
        Every,      ///< One in so many of each rank's layers, as torchtitan counts them.
        Selective,  ///< torchtitan's: each layer keeps its attention and every other matrix product.
    };

    Kind kind = Kind::None;
    int count = 0;

    /// "first-12-layers"
    std::string name() const;
    /// "recomputes the first 12 layers of each stage"
    std::string words(bool inPipeline) const;
    bool operator==(const LayerRule&) const = default;
};

/// Nothing if the word is no rule's name.
std::optional<LayerRule> layerRuleNamed(std::string_view name);

/// The model's repeated layers, for each stage of the pipeline. Without one, all are in one stage.
std::vector<std::vector<CallId>> layersByStage(const Step& step);

/// Leaves out layers that cannot run again. Throws InputError if the step has no repeated layers, or cannot apply the
/// plan.
BoundPlan planOf(const LayerRule& rule, const Step& step);

/// The rules that the recipe's framework has for whole layers, by rising recomputation: from none to all.
std::vector<LayerRule> ladderOf(Recipe recipe, const Step& step);

bool hasSelectiveRule(Recipe recipe);

/// The rule by which the recipe's framework would carry out this very plan, if it has one.
std::optional<LayerRule> ruleFor(Recipe recipe, const Simulation& planned);

}  // namespace tidemark
