#include "analysis/graph/blocks.h"

#include <algorithm>
#include <unordered_map>

namespace tidemark {

RepeatedLayers::RepeatedLayers(const Graph& graph) : calls_(graph.calls), facts_(calls_.size()) {
    for (CallId id{calls_.count() - 1}; id.value >= 0; --id.value) classifyChildren(id);
}

void RepeatedLayers::classifyChildren(CallId parent) {
    const auto isContainer = [&](CallId id) { return calls_[id].className() == "Sequential"; };
    std::unordered_map<std::string_view, int> alike;
    Facts& own = facts_[parent];
    for (const CallId child : calls_[parent].children) {
        if (calls_[child].children.empty()) continue;
        ++own.composites;
        own.longestRun =
            std::max({own.longestRun, ++alike[calls_[child].type], isContainer(child) ? facts_[child].longestRun : 0});
    }
    for (const CallId child : calls_[parent].children) {
        Facts& facts = facts_[child];
        // Layers such as inverted residuals hold up to three alike parts; four or more make a row.
        const bool isRow = isContainer(child) ? facts.composites >= 2 && facts.holdsBlock : facts.longestRun >= 4;
        facts.block = !calls_[child].children.empty() && alike[calls_[child].type] >= 2 && !isRow;
        own.holdsBlock |= facts.block || facts.holdsBlock;
    }
}

std::vector<CallId> RepeatedLayers::outermost() const {
    std::vector<CallId> layers;
    for (const CallId id : calls_.ids()) {
        if (isBlock(id) && (layers.empty() || calls_[id].ops.begin >= calls_[layers.back()].ops.end))
            layers.push_back(id);
    }
    return layers;
}

std::vector<std::string> RepeatedLayers::outermostPaths() const {
    std::vector<std::string> paths;
    for (const CallId layer : outermost()) {
        if (calls_[layer].ordinal == 0) paths.push_back(calls_[layer].path);
    }
    return paths;
}

}  // namespace tidemark
