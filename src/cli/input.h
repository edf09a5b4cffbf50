#pragma once

#include "analysis/checkpoint/frontier.h"
#include "src/cli/options.h"
#include "src/io/project/opening.h"

// What every command starts from. Bad input is an InputError.
namespace tidemark {

OpenRequest requestOf(const Options& options);

/// The options' model or project, as a step under their setup, plan and trace. Parts of a project that do not fit that
/// step are among its assumptions.
Opened openInput(const Options& options);

/// The schedule or plan that was opened, simulated.
Evaluation evaluate(const Opened& input);

/// The budget of the options or the project, in bytes. None for the device's own, or for a project's slots.
std::optional<Bytes> budgetInBytes(const Options& options, const Opened& input);

/// With the project's pins, unless the options give others.
SearchOptions searchOptionsOf(const Options& options, const Opened& input, const Stages& stages);

}  // namespace tidemark
