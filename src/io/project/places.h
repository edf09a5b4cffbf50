#pragma once

#include <unordered_map>

#include "analysis/checkpoint/stages.h"
#include "src/io/project/note.h"

namespace tidemark {

/// Translates between one graph's indices and the names that a project stores. What is not found is an Id that is
/// false.
class Places {
public:
    explicit Places(const Graph& graph);

    CallRef name(CallId call) const;
    OpRef name(OpId id) const;
    CallId find(const CallRef& ref) const;
    OpId find(const OpRef& ref) const;
    /// Whether all that the note is pinned to exists.
    bool has(const Note& note) const;

private:
    const Graph& graph_;
    std::unordered_map<std::string_view, std::vector<CallId>> calls_;
};

/// A stage is named by its first operator. The sum that stands in for a loss has none, and gets the empty name.
std::vector<OpRef> nameStages(const Step& step, const Stages& stages, const std::vector<int>& chosen);
/// Ascending, and without those that this step lacks.
std::vector<int> stagesNamed(const Step& step, const Stages& stages, const std::vector<OpRef>& names);

/// "layers.3.mlp: silu", "backward of lm_head: linear"; empty for a note about the whole project.
std::string placeOf(const Note& note);

}  // namespace tidemark
