#include "ui/profile/profile_tab.h"

#include <fmt/format.h>

#include <QAbstractScrollArea>
#include <QBoxLayout>
#include <QComboBox>
#include <QPushButton>

#include "src/io/files.h"
#include "ui/profile/block_chart.h"
#include "ui/profile/page.h"
#include "ui/profile/page_view.h"
#include "ui/tables/lists.h"
#include "ui/theme/words.h"
#include "ui/widgets/file_dialogs.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/titles.h"

namespace tidemark {
namespace {

const std::vector<PageKind>& pageKindsOf(View view) {
    if (view == View::CriticalPath) return pathPages();
    if (view == View::Pipeline) return pipelinePages();
    return view == View::Time ? timePages() : view == View::Schedule ? schedulePages() : bufferPages();
}

const PageKind& chosenKind(View view, const PageChoice& choice) {
    std::vector<std::string_view> names;
    for (const PageKind& kind : pageKindsOf(view)) {
        if (choice.name.empty() || kind.name == choice.name) return kind;
        names.push_back(kind.name);
    }
    refuse("the {} view has no page '{}'; it has {}", nameOf(view), choice.name, fmt::join(names, ", "));
}

std::shared_ptr<const Page> buildPage(const PageKind& kind, const std::shared_ptr<const Result>& result, int workers,
                                      std::stop_token stop) {
    if (!(result->evaluation.stepSeconds > 0)) return std::make_shared<const Page>(Page{{}, "The step takes no time."});
    Page page = kind.build({std::make_shared<const Profile>(result), workers, std::move(stop)});
    if (auto* sheet = std::get_if<Sheet>(&page.body)) shortenPaths(*sheet, *result->model);
    return std::make_shared<const Page>(std::move(page));
}

QString titleOfKind(const PageKind& kind) {
    return literal(kind.name).replace('-', ' ').replace("in place", "in-place").replace("speed up", "speed-up");
}

}  // namespace

ProfileTab::ProfileTab(Document& document, View view)
    : document_(document),
      kinds_(pageKindsOf(view)),
      workers_(new QComboBox),
      attachment_(buttonOf({}, "attachment", true)),
      view_(new PageView(document, rowOf({attachment_, workers_}))),
      lane_(document.jobs()) {
    const QString name = literal(nameOf(view));
    setObjectName(allViews[static_cast<int>(view)].widget);
    workers_->setObjectName(name + "Workers");
    workers_->setAccessibleName("Workers");
    attachment_->setObjectName(name + "Attachment");
    attachment_->hide();
    for (const int count : {1, 2, 3, 4, 6, 8, 16, 32, 64}) workers_->addItem(countText(count, "worker"), count);
    workers_->setCurrentIndex(workers_->findData(PageChoice().workers));
    columnIn(this)->addWidget(view_);
    setFocusProxy(view_);
    patience_.setSingleShot(true);
    patience_.setInterval(150);

    connect(&patience_, &QTimer::timeout, this, [this] { view_->setStale(true); });
    connect(workers_, &QComboBox::currentIndexChanged, this, &ProfileTab::refresh);
    connect(attachment_, &QPushButton::clicked, this, &ProfileTab::saveAttachment);
    connect(&document, &Document::resultChanged, this, [this] {
        cache_.clear();
        refresh();
    });
    // Another model's parts must not reach the selection.
    connect(&document, &Document::opened, this, [this] {
        lane_.cancel();
        cache_.clear();
        present({-1, 0}, nullptr);
        refresh();
    });
}

PageChoice ProfileTab::choice() const {
    const Zoom& zoom = view_->blockChart().zoom();
    return {std::string(kinds_[page_].name), workers_->currentData().toInt(), zoom.from, zoom.span};
}

void ProfileTab::showPage(std::string_view name) {
    page_ = name.empty() ? 0 : static_cast<int>(std::ranges::find(kinds_, name, &PageKind::name) - kinds_.begin());
    refresh();
}

ProfileTab::Key ProfileTab::wanted() const {
    return {page_, kinds_[page_].takesWorkers ? choice().workers : 0};
}

void ProfileTab::showEvent(QShowEvent* /*event*/) {
    refresh();
}

void ProfileTab::refresh() {
    const Key key = wanted();
    const PageKind& kind = kinds_[key.first];
    workers_->setVisible(kind.takesWorkers);
    if (!isVisible()) return;
    if (const auto cached = cache_.find(key); cached != cache_.end()) return present(key, cached->second);
    if (!patience_.isActive()) patience_.start();
    attachment_->setEnabled(false);
    lane_.replace(kind.activity, [this, key, &kind, result = document_.sharedResult()](const Job& job) {
        job.deliver([this, key, result, page = buildPage(kind, result, key.second, job.stop)] {
            if (result != document_.sharedResult()) return;
            cache_[key] = page;
            if (key == wanted()) present(key, page);
        });
    });
}

void ProfileTab::present(Key key, const std::shared_ptr<const Page>& page) {
    patience_.stop();
    view_->display(page, std::exchange(shownKind_, key.first) != key.first);
    setAccessibleDescription(page ? view_->accessibleDescription() : QString());
    attachment_->setVisible(page && page->attachment);
    attachment_->setEnabled(true);
    if (page && page->attachment) attachment_->setText(page->attachment->title + "…");
}

void ProfileTab::saveAttachment() {
    const std::optional<Attachment> attachment = view_->page()->attachment;
    if (!attachment) return;
    const QString name = modelTitle(document_) + '.' + attachment->suffix;
    const auto file = askFileToSave(this, attachment->title, name, attachment->filter);
    if (!file.empty()) document_.jobs().attempt([&] { writeFile(file, attachment->content()); });
}

QWidget* pictureOfPage(Document& document, View view, const PageChoice& choice) {
    constexpr std::size_t mostLines = 30;
    const auto page =
        std::make_shared<Page>(*buildPage(chosenKind(view, choice), document.sharedResult(), choice.workers, {}));
    int height = 460;
    if (auto* sheet = std::get_if<Sheet>(&page->body)) {
        if (sheet->lines.size() > mostLines) {
            page->note =
                (page->note + " The first 30 of " + countText(std::ssize(sheet->lines), "line") + '.').trimmed();
            sheet->lines.resize(mostLines);
        }
        height = 22 * std::max<int>(sheet->lines.size() + 1, 2) + 4;
    }
    if (const auto* chart = std::get_if<Blocks>(&page->body); chart && !chart->up)
        height =
            std::min(height, 56 + static_cast<int>(chart->top * (chart->groupNames.empty() ? chart->tallestLane : 26)));
    auto* picture = new PageView(document);
    picture->display(page, true);
    picture->findChild<QAbstractScrollArea*>()->setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    picture->setFixedHeight(height + (page->note.isEmpty() ? 30 : 51));

    const auto* chart = std::get_if<Blocks>(&page->body);
    const Zoom zoom = choice.zoomSpan < 1 ? Zoom{choice.zoomFrom, choice.zoomSpan} : chart ? chart->closeUp : Zoom();
    if (!chart || zoom.span >= 1) return picture;
    auto* closeUp = new BlockChart(document);
    closeUp->display(*chart);
    closeUp->setZoom(zoom);
    closeUp->setTitle("A closer look");
    closeUp->setFixedHeight(height);
    auto* both = new QWidget;
    columnIn(both)->addWidget(picture);
    both->layout()->addWidget(closeUp);
    return both;
}

std::string_view firstPageOf(View view) {
    return pageKindsOf(view).front().name;
}

QString titleOfPage(View view, const PageChoice& choice) {
    const PageKind& kind = chosenKind(view, choice);
    return titleOfKind(kind) + (kind.takesWorkers ? ", " + countText(choice.workers, "worker") : "");
}

}  // namespace tidemark
