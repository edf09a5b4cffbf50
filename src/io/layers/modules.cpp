#include "src/io/layers/modules.h"

#include <unordered_map>

#include "src/io/layers/fields.h"

namespace tidemark::layers {

CallId scopeOfLayer(Scopes& scopes, JsonView entry, const std::string& name) {
    constexpr std::size_t longestPath = 2000;
    CallId scope = Graph::root;
    const std::vector<std::string> given = field(entry, "module", asNames).value_or(std::vector<std::string>());
    if (const auto module = entry.find("module"); module && module->isList()) {
        for (const std::string& frame : given) scope = scopes.within(scope, frame, pathOfFrame(frame));
        return scope;
    }
    std::string path = given.empty() ? "" : given.front();
    if (path.size() > longestPath) refuse("its module's path is longer than {} bytes", longestPath);
    for (std::size_t end = 0; end < path.size();) {
        end = path.find('.', end + 1);
        scope = scopes.within(scope, path.substr(0, end), path.substr(0, end));
    }
    if (entry.contains("op") && !given.empty()) return scope;
    path = path.empty() || name.starts_with(path + '.') ? name : path + '.' + name;
    return scopes.within(scope, path, path);
}

void describeCalls(Graph& graph, JsonView modules) {
    std::unordered_map<std::string_view, JsonView> entries(modules.size());
    for (const auto& [frame, entry] : modules.members()) entries.insert_or_assign(frame, entry);
    for (ModuleCall& call : graph.calls) {
        const auto describe = [&](int ordinal) {
            const auto found = entries.find(frameName(call.path, ordinal));
            if (found == entries.end()) return;
            const JsonView entry = found->second;
            allowOnlyKeys(entry, {"class", "cannot_recompute", "code_before"}, "a module");
            call.type = field(entry, "class", asText).value_or(call.type);
            if (ordinal != call.ordinal) return;
            call.cannotRecompute = field(entry, "cannot_recompute", asText).value_or("");
            call.codeBefore = field(entry, "code_before", asFlag).value_or(false);
        };
        if (call.ordinal != 0) describe(0);
        describe(call.ordinal);
    }
}

}  // namespace tidemark::layers
