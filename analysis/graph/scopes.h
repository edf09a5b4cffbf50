#pragma once

#include <string_view>
#include <unordered_map>

#include "analysis/graph/graph.h"

namespace tidemark {

/// The nested scopes that a file names, for readers that know the operators' order only once all are read.
/// Until `buildCalls` has run, an operator's `call` is its scope here.
class Scopes {
public:
    struct Scope {
        CallId parent;
        std::string key;  ///< Neighbouring operators with equal keys are in one call.
        std::string path;
        std::string type;
        int depth = 0;
    };

    Scopes() { scopes_.add({}); }

    /// Finds or adds it. The outermost scope is Graph::root. Throws InputError if it is nested too deep.
    CallId within(CallId parent, std::string_view key, std::string_view path, std::string_view type = {});
    CallId find(CallId parent, std::string_view key) const;
    const Scope& operator[](CallId id) const { return scopes_[id]; }
    int count() const { return scopes_.count(); }

    /// Makes the graph's tree of calls. An operator without a scope stays in the call of the one before it, and a
    /// call without a type is given one that its siblings of the same kind share.
    void buildCalls(Graph& graph) const;

private:
    using Key = std::pair<int, std::string>;
    struct KeyHash {
        std::size_t operator()(const Key& key) const { return std::hash<std::string>()(key.second) + key.first; }
    };

    Table<CallId, Scope> scopes_;
    std::unordered_map<Key, CallId, KeyHash> byKey_;
};

}  // namespace tidemark
