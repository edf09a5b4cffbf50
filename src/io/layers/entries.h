#pragma once

#include <functional>

#include "analysis/step/step.h"
#include "src/io/json.h"

namespace tidemark::layers {

/// The fields that describe a step's graph, for either writer.
class Entries {
public:
    explicit Entries(const Step& step);

    const Graph& graph() const { return graph_; }
    OrderedJson header() const;  ///< Everything but the layers.
    OrderedJson resident(TensorId id) const;
    OrderedJson layer(OpId id) const;

private:
    OrderedJson tensor(TensorId id) const;
    OrderedJson argument(const Argument::Value& value) const;
    OrderedJson namesOf(const std::vector<TensorId>& ids) const;

    const Step& step_;
    const Graph& graph_;
    Table<TensorId, std::string> names_;  ///< Unlike those of inlined subgraphs, these are all different.
    Table<OpId, std::string> opNames_;
};

}  // namespace tidemark::layers
