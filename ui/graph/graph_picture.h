#pragma once

#include <QWidget>

#include "ui/graph/graph_scene.h"

namespace tidemark {

/// A scene's drawing at its natural size, however tall, with its legend above and its notes as call-outs beside it.
class GraphPicture : public QWidget {
public:
    /// The scene must have been laid out.
    GraphPicture(const Document& document, const GraphScene& scene);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    const Document& document_;
    const GraphScene& scene_;
    std::vector<std::pair<Pin, double>> callouts_;  ///< Each pin in the drawing, and the top of its text.
    double overhang_ = 0;                           ///< Of the checkpoints' labels, to either side.
    double contentWidth_;
};

}  // namespace tidemark
