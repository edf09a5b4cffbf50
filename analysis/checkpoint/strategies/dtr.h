#pragma once

#include <optional>

#include "analysis/checkpoint/strategies/remat_problem.h"

namespace tidemark {

/// Dynamic tensor rematerialisation: runs the nodes in order and, when memory is short, evicts the buffer with the
/// least cost over size and staleness. The result exceeds the budget where nothing more could be evicted. Gives nothing
/// if it thrashes.
std::optional<RematSchedule> evictOnline(const RematProblem& problem, Bytes budget);

}  // namespace tidemark
