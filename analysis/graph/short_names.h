#pragma once

#include <string>
#include <vector>

#include "analysis/graph/graph.h"

namespace tidemark {

/// Module paths for labels, without the wrappers around nearly all of a model: "base_model.model.model.layers.0" reads
/// "layers.0". Files always have the full paths.
class ShortNames {
public:
    explicit ShortNames(const Graph& graph);

    /// For a path, or for words with a path among them.
    std::string shorten(std::string text) const;

private:
    std::vector<std::string> prefixes_;  ///< Longest first, each with its dot.
};

}  // namespace tidemark
