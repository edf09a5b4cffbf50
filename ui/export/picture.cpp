#include "ui/export/picture.h"

#include <QBoxLayout>
#include <QPainter>

#include "analysis/support/error.h"
#include "ui/charts/frontier_chart.h"
#include "ui/charts/timeline_chart.h"
#include "ui/graph/critical_path_view.h"
#include "ui/graph/graph_view.h"
#include "ui/panels/parts.h"
#include "ui/profile/profile_tab.h"
#include "ui/shell/headline.h"
#include "ui/theme/words.h"
#include "ui/track/marker_track.h"

namespace tidemark {
namespace {

constexpr int pictureWidth = 1200;

/// The drawing at its natural size, however tall.
class WholeGraph : public QWidget {
public:
    explicit WholeGraph(const GraphScene& scene) : scene_(scene) {
        setMinimumSize(scene.size().toSize() + QSize(48, 64));
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        drawLegend(&painter, {12, 8}, width(), graphLegend());
        painter.translate(std::round((width() - scene_.size().width()) / 2), 44);
        scene_.paint(painter, {{}, scene_.size()});
    }

private:
    const GraphScene& scene_;
};

QWidget* ofHeight(QWidget* widget, int height) {
    widget->setFixedHeight(height);
    return widget;
}

}  // namespace

std::string_view nameOf(View view) {
    constexpr std::array<std::string_view, allViews.size()> names{"window",        "graph", "timeline", "frontier",
                                                                  "critical-path", "time",  "schedule", "buffers"};
    return names[static_cast<int>(view)];
}

std::unique_ptr<QWidget> pictureOf(View view, Document& document, const GraphScene* scene, const PageChoice& page) {
    constexpr std::array<const char*, allViews.size()> subjects{"window", "modules, and what each saves for backward",
                                                                "memory over one step",
                                                                "the fastest plan for each peak", "critical path"};
    const Model& model = document.model();
    auto picture = std::make_unique<QWidget>();
    picture->setAutoFillBackground(true);
    QBoxLayout* column = columnIn(picture.get());
    column->setContentsMargins(12, 14, 12, 10);
    auto* title = new Caption({}, &Theme::text, textFont(17, QFont::DemiBold));
    title->setText(literal(model.file.stem().string()) + ": " +
                   (view >= View::Time ? titleOfPage(view, page) : subjects[static_cast<int>(view)]));
    QString setup = literal(describe(model.step.setup));
    if (const auto& inputs = model.step.graph->inputs; !inputs.empty())
        setup += " · input " + literal(formatShape(model.step.shapes[inputs.front()]));
    auto* subtitle = new Caption;
    subtitle->setText(setup);
    for (Caption* line : {title, subtitle}) column->addLayout(rowOf({line}, {12, 0, 12, 0}));
    column->addSpacing(6);

    if (view == View::Timeline || view == View::Frontier) column->addWidget(new Headline(document));
    if (view == View::Timeline) {
        column->addWidget(ofHeight(new TimelineChart(document), 400));
        column->addWidget(new MarkerTrack(document));
    } else if (view == View::Frontier) {
        column->addWidget(ofHeight(new FrontierChart(document), 484));
    } else if (view == View::CriticalPath) {
        column->addWidget(ofHeight(new CriticalPathView(document), 560));
    } else if (view >= View::Time) {
        column->addWidget(pictureOfPage(document, view, page));
    } else {
        if (!scene->model()) refuse("the graph has not been laid out");
        column->addWidget(new WholeGraph(*scene));
    }
    picture->resize(column->minimumSize().expandedTo({view == View::Graph ? 640 : pictureWidth, 0}));
    return picture;
}

}  // namespace tidemark
