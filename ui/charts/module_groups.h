#pragma once

#include <string>
#include <vector>

#include "src/document/state.h"

namespace tidemark {

/// The few parts of a model that hold most of its memory, in execution order. The like parts of numbered layers are
/// one, as in "layers.*.mlp". No plan changes them, so that a band keeps its colour during a drag.
struct ModuleGroups {
    ModuleGroups(const Model& model, int most);

    std::vector<std::string> names;
    /// An index into `names`, or their count for the rest. A parameter, its gradient and its optimizer state belong to
    /// the module that first reads it.
    Table<StorageId, int> groupOf;
};

}  // namespace tidemark
