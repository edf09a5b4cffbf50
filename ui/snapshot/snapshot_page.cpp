#include "ui/snapshot/snapshot_page.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QPushButton>
#include <QSplitter>

#include "src/document/paths.h"
#include "src/io/devices.h"
#include "ui/export/picture_file.h"
#include "ui/snapshot/history_chart.h"
#include "ui/snapshot/segment_map.h"
#include "ui/snapshot/snapshot_summary.h"
#include "ui/snapshot/stack_lists.h"
#include "ui/theme/words.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/file_dialogs.h"
#include "ui/widgets/parts.h"

namespace tidemark {
namespace {

constexpr const char* goToModel = "Go to the model";

QWidget* withLabel(QComboBox* combo) {
    auto* both = new QWidget;
    QBoxLayout* row = rowOf({});
    both->setLayout(row);
    combo->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    addLabelled(row, combo);
    return both;
}

QSplitter* splitterOf(Qt::Orientation orientation, std::initializer_list<std::pair<QWidget*, int>> shares) {
    auto* splitter = new QSplitter(orientation);
    splitter->setHandleWidth(1);
    splitter->setChildrenCollapsible(false);
    QList<int> sizes;
    for (const auto& [widget, share] : shares) {
        splitter->addWidget(widget);
        sizes << 100 * share;
    }
    splitter->setSizes(sizes);
    return splitter;
}

}  // namespace

SnapshotPage::SnapshotPage(OpenSnapshot& open, const std::function<void()>& toModel)
    : open_(open),
      name_(new Caption({}, &Theme::text, textFont(12, QFont::DemiBold))),
      gpus_(namedCombo("GPU")),
      cards_(namedCombo("Card")),
      gpuChoice_(withLabel(gpus_)),
      cardChoice_(withLabel(cards_)),
      toModel_(buttonOf(open.document().isOpen() ? goToModel : "Compare with a model…", "toModel")) {
    setObjectName("snapshot");
    cards_->setToolTip(
        "A snapshot does not say how large the card is. That tells whether another process took the memory");
    QPushButton* save = buttonOf("Export picture…", "exportSnapshot", true);
    QPushButton* close = buttonOf("Close", "closeSnapshot", true);
    auto* bar = new Strip(&Theme::chrome);
    bar->setLayout(rowOf({name_, gpuChoice_, cardChoice_, toModel_, save, close}, {12, 6, 8, 7}));
    columnIn(this)->addWidget(bar);

    connect(toModel_, &QPushButton::clicked, this, toModel);
    connect(&open.document(), &Document::opened, this, [this] { toModel_->setText(goToModel); });
    connect(save, &QPushButton::clicked, this, &SnapshotPage::exportPicture);
    connect(close, &QPushButton::clicked, &open, &OpenSnapshot::close);
    connect(gpus_, &QComboBox::activated, this, [this](int index) { open_.chooseGpu(open_.study().gpus[index]); });
    connect(cards_, &QComboBox::activated, this, [this](int index) {
        const QVariant known = cards_->itemData(index);
        if (index == 0 || known.isValid())
            open_.chooseCard(index == 0 ? std::nullopt : std::optional(builtInDevices()[known.toInt()]));
    });
    connect(&open, &OpenSnapshot::opened, this, &SnapshotPage::rebuild);
    connect(&open, &OpenSnapshot::closed, this, [this] { delete std::exchange(body_, nullptr); });
    rebuild();
}

void SnapshotPage::fillControls() {
    name_->setText(literal(open_.file().filename().string()) + " · " +
                   countText(open_.history().moments() - 1, "event"));
    gpus_->clear();
    for (const snapshot::GpuStudy& gpu : open_.study().gpus) {
        gpus_->addItem(
            QString("%1: %2%3")
                .arg(gpu.history.gpu.index)
                .arg(bytesText(gpu.history.peakBytes()), gpu.history.failures.empty() ? "" : ", out of memory"));
        if (&gpu == &open_.gpu()) gpus_->setCurrentIndex(gpus_->count() - 1);
    }
    gpuChoice_->setVisible(gpus_->count() > 1);
    cards_->clear();
    cards_->addItem("Not known");
    for (int index = 0; index < std::ssize(builtInDevices()); ++index)
        if (const Device& device = builtInDevices()[index]; device.backend == Backend::Cuda)
            cards_->addItem(literal(device.label), index);
    if (const auto& card = open_.card()) {
        if (cards_->findText(literal(card->label)) < 0) cards_->addItem(literal(card->label));
        cards_->setCurrentText(literal(card->label));
    }
    cardChoice_->setVisible(open_.failure().has_value());
}

void SnapshotPage::rebuild() {
    delete std::exchange(body_, new QWidget);
    fillControls();
    QWidget* views =
        splitterOf(Qt::Horizontal, {{stackLists(open_), 40}, {frameList(open_), 22}, {new SegmentMap(open_), 38}});
    QWidget* entry = views;
    if (open_.history().moments() > 1)
        views = splitterOf(Qt::Vertical, {{entry = new HistoryChart(open_), 52}, {views, 48}});
    QBoxLayout* column = columnIn(body_);
    column->addWidget(snapshotSummary(open_));
    column->addWidget(views, 1);
    body_->setAutoFillBackground(true);
    static_cast<QBoxLayout*>(layout())->addWidget(body_, 1);
    setFocusProxy(entry);
}

void SnapshotPage::showEvent(QShowEvent* /*event*/) {
    open_.setWatched(true);
}

void SnapshotPage::hideEvent(QHideEvent* /*event*/) {
    open_.setWatched(false);
}

Picture SnapshotPage::picture() const {
    return {literal(open_.file().filename().string()) + ": CUDA memory snapshot", {{body_, [](QWidget*) {}}}};
}

void SnapshotPage::exportPicture() {
    const auto file =
        askFileToSave(this, "Export a picture", textOf(std::filesystem::path(open_.file()).replace_extension("png")),
                      "PNG image (*.png);;SVG drawing (*.svg);;PDF document (*.pdf)");
    if (!file.empty() && body_) open_.document().jobs().attempt([&] { savePicture(picture(), file); });
}

}  // namespace tidemark
