#pragma once

#include "src/document/state.h"
#include "src/io/project/opening.h"

// Between the window's state, which is bound and simulated, and a project, which only names things.
namespace tidemark {

/// Simulates the named plans too. `modelFile` is where the model is, or would be beside its project.
State stateOf(Opened opened, const std::filesystem::path& modelFile, const std::stop_token& stop);

Project projectOf(const State& state);

/// Whether both would give the same project.
bool sameWork(const State& a, const State& b);

}  // namespace tidemark
