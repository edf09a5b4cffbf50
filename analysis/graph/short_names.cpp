#include "analysis/graph/short_names.h"

#include <algorithm>
#include <cctype>
#include <unordered_map>

namespace tidemark {

ShortNames::ShortNames(const Graph& graph) {
    const auto holdsNearlyAll = [&](CallId id) { return 4LL * graph.calls[id].ops.size() > 3LL * graph.ops.count(); };
    std::string_view trunk;
    for (const CallId id : graph.calls.ids())
        if (holdsNearlyAll(id) && !graph.calls[id].children.empty()) trunk = graph.calls[id].path;
    // Each part of the trunk's path is a wrapper, whether or not it is called itself.
    for (; !trunk.empty(); trunk = trunk.substr(0, trunk.rfind('.') == std::string_view::npos ? 0 : trunk.rfind('.')))
        prefixes_.push_back(std::string(trunk) + '.');

    const auto isAmbiguous = [&] {
        std::unordered_map<std::string, std::string_view> paths;
        return std::ranges::any_of(graph.calls, [&](const ModuleCall& call) {
            // Wrappers may share a name, as in "model.model".
            if (std::ranges::count(prefixes_, call.path + '.') > 0) return false;
            return paths.try_emplace(shorten(call.path), call.path).first->second != call.path;
        });
    };
    while (!prefixes_.empty() && isAmbiguous()) prefixes_.erase(prefixes_.begin());
}

std::string ShortNames::shorten(std::string text) const {
    for (const std::string& prefix : prefixes_) {
        // An operator that a wrapper runs itself: "model: cross_entropy_loss".
        if (text.starts_with(prefix.substr(0, prefix.size() - 1) + ": ")) return text.substr(prefix.size() + 1);
        const std::size_t at = text.find(prefix), rest = at + prefix.size();
        if (at == std::string::npos || (at > 0 && text[at - 1] != ' ')) continue;
        // A bare number needs the name of its list.
        if (rest < text.size() && std::isdigit(static_cast<unsigned char>(text[rest])) == 0)
            return text.erase(at, prefix.size());
    }
    return text;
}

}  // namespace tidemark
