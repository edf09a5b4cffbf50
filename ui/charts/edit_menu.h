#pragma once

#include "src/document/document.h"

class QMenu;

// Edits of the plan as items of a context menu, each with its effect beside it.
namespace tidemark {

void offerEdit(QMenu& menu, Document& document, const QString& text, const PlanEdit& edit);

/// "Recompute this" and "Keep this", for some forward kernels and the module call that they are, if any.
void offerFates(QMenu& menu, Document& document, Range kernels, CallId call = {});

}  // namespace tidemark
