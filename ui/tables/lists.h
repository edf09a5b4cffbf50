#pragma once

#include <functional>

#include "src/document/state.h"
#include "ui/tables/sheet.h"

// The window's lists as sheets.
namespace tidemark {

/// Drops the wrappers' prefix from every path in a sheet.
void shortenPaths(Sheet& sheet, const Model& model);

/// Every line of the module tree. Those under a node that is not open are for export only.
Sheet modulesSheet(const Result& result, const std::function<bool(NodeId)>& isOpen);

/// The tensors alive during a run, largest first.
Sheet aliveSheet(const Result& result, int run);

/// The same, with alike tensors of repeated layers counted together.
Sheet groupedAliveSheet(const Result& result, int run);

/// What the plan recomputes, with stages that it treats alike counted together; the largest saving first.
Sheet recomputedSheet(const Result& result);

Sheet notesSheet(const std::vector<Note>& notes);

}  // namespace tidemark
