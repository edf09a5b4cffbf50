#pragma once

class QAction;
class QPushButton;

namespace tidemark {

class Document;

/// The window's one large button: the way to make the step fit if it does not, and otherwise to use its plan.
QPushButton* nextStepButton(Document& document, QAction* bestPlan, QAction* showAdvice, QAction* usePlan);

}  // namespace tidemark
