#pragma once

class QWidget;

namespace tidemark {

class Document;

/// The case for the present plan as the slide makes it, with the place to write the recommendation.
QWidget* summaryPanel(Document& document);

}  // namespace tidemark
