#pragma once

#include <filesystem>
#include <string>

#include "analysis/checkpoint/plan.h"

namespace tidemark {

/// Reads a plan file and binds it. An InputError names the file and the cause.
BoundPlan readPlan(const std::filesystem::path& file, const Step& step);

/// The plan file's text, with the model's identity, the setup and the predicted figures.
std::string planText(const Step& step, const BoundPlan& plan);

}  // namespace tidemark
