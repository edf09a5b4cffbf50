#pragma once

#include "src/document/document.h"

// Edits to a project's named plans and notes. Each is one undo step.
namespace tidemark {

/// Keeps the present setup, plan and budget under a name, in place of any plan that has it.
void keepPlan(Document& document, const std::string& name);
/// Makes a named plan, with its setup and budget, the present one.
void usePlan(Document& document, int index);
/// Does nothing if the name is empty or taken.
void renamePlan(Document& document, int index, const std::string& name);
void removePlan(Document& document, int index);
/// The named plan that is the present setup and plan; -1 if none is.
int activePlan(const State& state);
/// "Plan 3"
std::string unusedPlanName(const State& state);

void addNote(Document& document, Note note);
/// An empty text removes the note.
void editNote(Document& document, int index, const std::string& text);

}  // namespace tidemark
