#pragma once

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "analysis/checkpoint/strategies/remat_problem.h"

namespace tidemark {

/// A NetworkX node-link graph that already holds its backward pass. Each node has one output.
struct NodeLinkGraph {
    using NodeName = std::variant<std::int64_t, std::string>;

    RematProblem problem;
    std::vector<NodeName> names;  ///< The file's id of each of the problem's nodes.
};

/// Whether the file is JSON with nodes or links. For any other file, the model reader can say what is wrong.
bool isNodeLink(const std::filesystem::path& file);

/// An InputError names the file and the cause.
NodeLinkGraph readNodeLink(const std::filesystem::path& file);

}  // namespace tidemark
