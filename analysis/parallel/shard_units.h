#pragma once

#include <string>
#include <vector>

#include "analysis/step/step.h"

namespace tidemark {

/// Parameters that are gathered and reduced together.
struct ShardUnit {
    struct Parameter {
        StorageId weight;
        StorageId gradient;  ///< None if it is frozen.
    };

    std::string label;
    Range forward, backward;    ///< Kernels.
    CallId call = Graph::root;  ///< Its first module.
    std::vector<Parameter> parameters;
};

/// The root, with whatever no single layer owns, and then each repeated layer in forward order: the usual wrapping.
/// The roots of a pipeline's later ranks come last.
std::vector<ShardUnit> findShardUnits(const Step& step);

}  // namespace tidemark
