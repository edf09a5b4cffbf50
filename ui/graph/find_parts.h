#pragma once

#include <QString>
#include <stop_token>

#include "src/document/state.h"

namespace tidemark {

struct Findings {
    std::vector<Part> parts;  ///< In execution order.
    QString problem;          ///< Why the query could not be searched for.
    /// How many of the parts each node is or holds.
    Table<NodeId, int> within;
    Table<NodeId, bool> hit;
};

/// The modules and operators whose name, path or type holds the query, in any letter case. If none does, the query is
/// read as a regular expression. Operators that the graph hides count only when nothing else matches.
Findings findParts(const Model& model, const QString& query, const std::stop_token& stop = {});

}  // namespace tidemark
