#pragma once

#include <map>

#include "analysis/graph/graph.h"
#include "src/io/json.h"

namespace tidemark {

/// Finds which of an export's parameters and buffers are one tensor under several names.
class WeightTying {
public:
    explicit WeightTying(Graph& graph);

    /// None if no parameter, buffer or constant has this path.
    TensorId find(const std::string& path) const;
    void tie(const std::vector<std::string>& paths);
    /// From the archive's list of where each weight is stored.
    void readTying(const Json& config);
    /// For a file that does not say.
    void inferTying();

private:
    Graph& graph_;
    std::map<std::string, TensorId> byPath_;
};

}  // namespace tidemark
