#pragma once

#include <QWidget>
#include <memory>
#include <string>

#include "ui/widgets/views.h"

namespace tidemark {

class Document;

/// Widgets of one width, to be drawn one above the other.
struct Picture {
    /// Lays a widget out at this width, off the screen, and takes it.
    void add(QWidget* widget, int width);
    QSize size() const;

    QString title;
    std::vector<std::shared_ptr<QWidget>> parts;
    Document* unselected = nullptr;  ///< It is painted as if nothing were selected in this.
};

/// A view, whole and under a heading that explains it. It follows `window`, which may be null for any other view, and
/// waits for the work that it needs. Throws InputError, or Stopped if the user will not wait.
Picture pictureOf(View view, Document& document, QWidget* window, const PageChoice& page = {});

/// The chart of Advice. It waits as a picture does.
QWidget* pictureOfAdvice(Document& document, QWidget* window);
/// The same for the chart and the shortlist of Layouts.
QWidget* pictureOfLayouts(Document& document, QWidget* window);

}  // namespace tidemark
