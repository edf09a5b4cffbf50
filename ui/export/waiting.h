#pragma once

class QWidget;

namespace tidemark {

class Document;

/// Returns once the document has no work left; the user cannot change it meanwhile. If there is a window and the wait
/// is long, a dialog names the work, and its Cancel throws Stopped.
void finishWork(Document& document, QWidget* window);

}  // namespace tidemark
