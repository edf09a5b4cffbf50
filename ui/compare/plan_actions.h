#pragma once

class QMenu;
class QWidget;

namespace tidemark {

class Document;

/// "Keep this plan…" and "Switch to plan".
void addNamedPlanActions(QMenu& menu, QWidget& window, Document& document);

/// Each opens a dialog that asks for the name.
void askKeepPlan(QWidget& window, Document& document);
void askRenamePlan(QWidget& window, Document& document, int index);

}  // namespace tidemark
