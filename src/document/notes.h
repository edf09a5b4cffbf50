#pragma once

#include "src/document/state.h"
#include "src/io/project/places.h"

// Between a note, which names its place, and that place in one model. Finding it scans the model, so views cache it.
namespace tidemark {

/// With an empty part, the note is about the whole project.
Note noteOn(const Model& model, const Part& part, std::string text);
Note noteAt(const Model& model, const Run& instant, std::string text);

/// Empty if the note is not on a part, or if the model has lost that part.
Part partOf(const Model& model, const Note& note);
std::optional<Run> instantOf(const Model& model, const Note& note);

}  // namespace tidemark
