#include "ui/export/picture.h"

#include <QAbstractTextDocumentLayout>
#include <QBoxLayout>
#include <QCoreApplication>
#include <QPainter>
#include <QStatusBar>
#include <QTextDocument>

#include "analysis/support/error.h"
#include "src/document/notebook.h"
#include "ui/advice/advice_panel.h"
#include "ui/advice/layout_panel.h"
#include "ui/advice/size_panel.h"
#include "ui/charts/budget_plot.h"
#include "ui/charts/frontier_chart.h"
#include "ui/charts/timeline_chart.h"
#include "ui/charts/timeline_picture.h"
#include "ui/compare/compare_panel.h"
#include "ui/export/slide.h"
#include "ui/export/waiting.h"
#include "ui/graph/graph_picture.h"
#include "ui/headline/headline.h"
#include "ui/panels/inspector.h"
#include "ui/panels/inspector_page.h"
#include "ui/panels/module_tree.h"
#include "ui/panels/notes_panel.h"
#include "ui/panels/tensor_panel.h"
#include "ui/profile/profile_tab.h"
#include "ui/tables/comparison.h"
#include "ui/tables/lists.h"
#include "ui/tables/table_actions.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"
#include "ui/track/marker_track.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/titles.h"

namespace tidemark {
namespace {

constexpr int slideWidth = 1200, pictureMargin = 12;

/// A title, and lines below it. They wrap, so that a narrow picture loses none of its setup.
class PictureHeading : public QWidget {
public:
    PictureHeading(const QString& title, const QStringList& details, int width)
        : title_(wrappedLines(title, titleFont(), width - 2 * inset)) {
        for (const QString& detail : details) details_ += wrappedLines(detail, textFont(), width - 2 * inset);
        setFixedHeight(static_cast<int>(26 + 25 * title_.size() + 18 * details_.size()));
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        double y = 16;
        for (const QString& line : title_)
            drawLabel(painter, {inset, std::exchange(y, y + 25), width() - inset, 22}, line, titleFont(), theme().text);
        for (const QString& line : details_)
            drawLabel(painter, {inset, std::exchange(y, y + 18), width() - inset, 18}, line, textFont(), theme().muted);
    }

private:
    static constexpr double inset = 2 * pictureMargin;
    static QFont titleFont() { return textFont(17, QFont::DemiBold); }

    QStringList title_, details_;
};

/// All that the inspector says. Its markup has colours in it, so it is made anew for each painting.
class InspectorPicture : public QWidget {
public:
    InspectorPicture(const Document& document, const Inspector* shown)
        : document_(document), tensor_(shown ? shown->tensor() : std::nullopt) {}

    bool hasHeightForWidth() const override { return true; }
    int heightForWidth(int width) const override { return qRound(pageAt(width)->size().height()); }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        pageAt(width())->documentLayout()->draw(&painter, {});
    }

private:
    std::unique_ptr<QTextDocument> pageAt(int width) const {
        auto page = std::make_unique<QTextDocument>();
        QFont font = textFont();
        font.setStyleStrategy(QFont::PreferNoShaping);  // Or a PDF would lose the "×" of each shape to search and copy.
        page->setDefaultFont(font);
        page->setDocumentMargin(pictureMargin);
        page->setHtml(tensor_ ? pageOfTensor(document_.result(), *tensor_)
                              : pageOfPart(document_.result(), document_.selection()));
        page->setTextWidth(width);
        return page;
    }

    const Document& document_;
    std::optional<Lifetime> tensor_;
};

QWidget* ofHeight(QWidget* widget, int height) {
    widget->setFixedHeight(height);
    return widget;
}

/// Calls `read` with the window's panel if that is on show, and so up to date, or else with one made for the purpose.
template <class Panel, class Read>
auto readPanel(View view, Document& document, QWidget* window, Read read) {
    Picture standIn;
    QWidget* panel = widgetOf(window, view);
    if (!panel || !panel->isVisible()) standIn.add(panel = new Panel(document), slideWidth);
    finishWork(document, window);
    return read(*panel);
}

Sheet sheetOf(View view, Document& document, QWidget* window) {
    if (view == View::Modules) return readPanel<ModuleTree>(view, document, window, tableIn);
    if (view == View::KeepOrDrop) return readPanel<TensorPanel>(view, document, window, tableIn);
    return groupedAliveSheet(document.result(), document.result().runOf(document.instant()));
}

QWidget* graphBody(Document& document, QWidget* window) {
    std::unique_ptr<GraphScene> own;
    GraphScene* scene = window ? window->findChild<GraphScene*>() : nullptr;
    if (!scene) scene = (own = std::make_unique<GraphScene>(document)).get();
    finishWork(document, window);
    if (!scene->model()) refuse("the graph has not been laid out");
    scene->pathFollower().catchUp();
    QWidget* body = new GraphPicture(document, *scene);
    if (own) own.release()->setParent(body);
    return body;
}

QWidget* widgetFor(View view, Document& document, QWidget* window, const PageChoice& page) {
    switch (view) {
        case View::Graph:
            return graphBody(document, window);
        case View::Timeline: {
            auto* both = new QWidget;
            columnIn(both)->addWidget(new TimelinePicture(document, 380));
            both->layout()->addWidget(new MarkerTrack(document, MarkerTrack::Use::Picture));
            return both;
        }
        case View::Frontier:
            return ofHeight(new FrontierChart(document), 464);
        case View::Advice:
            return pictureOfAdvice(document, window);
        case View::CriticalPath:
        case View::Time:
        case View::Schedule:
        case View::Pipeline:
        case View::Buffers:
            return pictureOfPage(document, view, page);
        case View::Compare:
            return pictureOfComparison(document);
        case View::LargestSize:
            return readPanel<SizePanel>(view, document, window,
                                        [](QWidget& panel) { return static_cast<SizePanel&>(panel).picture(); });
        case View::Layouts:
            return pictureOfLayouts(document, window);
        case View::Inspector:
            return new InspectorPicture(document, dynamic_cast<const Inspector*>(widgetOf(window, view)));
        case View::Notes:
            return pictureOfNotes(document);
        default:
            // The smallest of hundreds of tensors would only crowd a slide.
            return new TextTableView([sheet = sheetOf(view, document, window),
                                      most = view == View::Alive ? 24 : 10000] { return textTableOf(sheet, most); });
    }
}

QString planLine(const Document& document) {
    const State& state = document.state();
    const Result& result = document.result();
    const int named = activePlan(state);
    return (named < 0 ? "The plan" : "The plan “" + literal(state.plans[named].name) + "”") + ' ' +
           literal(result.planInWords) + (state.deviceDecides() ? " · needs " : " · peak ") +
           bytesText(result.demand()) + " of " + bytesText(state.limit());
}

QStringList detailsOfPicture(View view, const Document& document) {
    const QString setup = setupLine(document);
    const Result& result = document.result();
    if (view == View::Window) return {setup};
    if (view == View::Layouts) {
        Setup common = withoutLayout(document.model().step);
        common.dims.erase("batch");
        return {literal(describe(common)) + " · " + limitText(document.state())};
    }
    if (view == View::LargestSize) return {setup + " · " + limitText(document.state())};
    if (view == View::Compare) {
        const auto shares = [&](const Contender& plan) { return plan.sharesSetupWith(document.model()); };
        return {std::ranges::all_of(contendersOf(document), shares)
                    ? setup
                    : "Setups differ. The frontier is that of " + setup};
    }
    // These two have the story above them.
    if ((view == View::Timeline || view == View::Frontier) && activePlan(document.state()) < 0) return {setup};
    QStringList details{setup, planLine(document)};
    if (const int run = result.runOf(document.instant()); view == View::Alive && !result.evaluation.live.empty())
        details << bytesText(result.evaluation.totalAt(run)) + " alive during " + describeRun(result, run);
    return details;
}

/// Messages may name the user's folders.
void clearMessages(QWidget& window) {
    if (const auto* error = window.findChild<QWidget*>("error")) error->parentWidget()->hide();
    if (auto* bar = window.findChild<QStatusBar*>()) bar->clearMessage();
    QCoreApplication::sendPostedEvents(nullptr, QEvent::LayoutRequest);
}

}  // namespace

void Picture::add(QWidget* widget, int width) {
    parts.emplace_back(widget);
    widget->setAttribute(Qt::WA_DontShowOnScreen);
    widget->setAttribute(Qt::WA_QuitOnClose, false);
    const QSize least = widget->minimumSize().expandedTo(widget->minimumSizeHint());
    width = std::max(width, least.width());
    widget->resize(width, std::max({1, least.height(), widget->heightForWidth(width)}));
    // Showing it settles the layout, but takes a bitmap of its size. Only a graph gets that large, and it needs none.
    constexpr qint64 mostPixelsShown = 20'000'000;
    if (qint64{width} * widget->height() < mostPixelsShown) widget->show();
}

QSize Picture::size() const {
    QSize whole(0, 0);
    for (const auto& part : parts) whole = {std::max(whole.width(), part->width()), whole.height() + part->height()};
    return whole;
}

QWidget* pictureOfAdvice(Document& document, QWidget* window) {
    return readPanel<AdvicePanel>(View::Advice, document, window,
                                  [](QWidget& panel) { return static_cast<AdvicePanel&>(panel).chart().picture(); });
}

QWidget* pictureOfLayouts(Document& document, QWidget* window) {
    // A search takes seconds, so the window's results serve even while they are hidden.
    if (const auto* panel = dynamic_cast<LayoutPanel*>(widgetOf(window, View::Layouts)); panel && panel->isAnswered())
        return panel->picture();
    return readPanel<LayoutPanel>(View::Layouts, document, window,
                                  [](QWidget& panel) { return static_cast<LayoutPanel&>(panel).picture(); });
}

Picture pictureOf(View view, Document& document, QWidget* window, const PageChoice& page) {
    finishWork(document, window);
    if (view == View::Slide) return slideOf(document);
    Picture picture{modelTitle(document) + ": " +
                    (hasPages(view) ? titleOfPage(view, page) : allViews[static_cast<int>(view)].subject)};
    if (view != View::Inspector) picture.unselected = &document;
    if (view == View::Window) {
        clearMessages(*window);
        for (PathFollower* follower : window->findChildren<PathFollower*>()) follower->catchUp();
        picture.parts.emplace_back(window, [](QWidget*) {});
    } else {
        QWidget* body = widgetFor(view, document, window, page);
        auto* frame = new QWidget;
        QBoxLayout* column = columnIn(frame);
        column->setContentsMargins(pictureMargin, 0, pictureMargin, pictureMargin);
        if (view == View::Timeline || view == View::Frontier) column->addWidget(new Headline(document));
        column->addWidget(body);
        picture.add(frame, view == View::Graph || view == View::Inspector ? 640 : slideWidth);
    }
    if (view == View::Alive) picture.title += document.instant() ? " at one instant" : " at the peak";
    const int width = picture.size().width();
    picture.add(new PictureHeading(picture.title, detailsOfPicture(view, document), width), width);
    std::ranges::reverse(picture.parts);
    return picture;
}

}  // namespace tidemark
