#pragma once

#include <QWidget>

#include "src/document/document.h"

namespace tidemark {

/// The timeline as the window groups and zooms it, without controls, above the call-outs of the notes in view.
class TimelinePicture : public QWidget {
public:
    TimelinePicture(Document& document, int chartHeight);
};

}  // namespace tidemark
