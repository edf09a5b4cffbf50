#pragma once

#include <filesystem>
#include <string>

#include "analysis/memory/evaluation.h"

namespace tidemark {

/// A plan file's `loss_chunks`, or 0. It goes into Setup::lossChunks before the step for `readPlan` is built.
int readLossChunks(const std::filesystem::path& file);

/// Reads a plan file and binds it. An InputError names the file and the cause.
BoundPlan readPlan(const std::filesystem::path& file, const Step& step);

/// The plan file's text, with the model's identity, the setup, its loss chunks and the predicted figures.
std::string planText(const Step& step, const BoundPlan& plan);

/// The lines that plan and schedule files begin with, from the opening brace to a comma.
std::string headerText(std::string_view format, const Step& step, const Evaluation& planned,
                       const std::string& description);

}  // namespace tidemark
