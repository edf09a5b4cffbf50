#include "ui/panels/alive_panel.h"

#include <QAction>
#include <QBoxLayout>
#include <QMenu>
#include <QPushButton>

#include "ui/charts/edit_menu.h"
#include "ui/charts/timeline_chart.h"
#include "ui/panels/inspector.h"
#include "ui/panels/inspector_reasons.h"
#include "ui/tables/lists.h"
#include "ui/tables/rows.h"
#include "ui/tables/table_actions.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"
#include "ui/widgets/parts.h"

namespace tidemark {

AlivePanel::AlivePanel(Document& document, Inspector& inspector)
    : document_(document),
      when_(new Caption({}, &Theme::muted, textFont(11))),
      toPeak_(buttonOf("To the peak", "toPeak", true)),
      why_(buttonOf("Why?", "whyAlive", true)),
      list_(new RowList) {
    when_->setObjectName("aliveWhen");
    when_->installEventFilter(this);
    toPeak_->setFixedHeight(20);
    why_->setFixedHeight(20);
    why_->setToolTip("Why the chosen tensor is alive (double-click it, or press ?)");
    list_->setObjectName("alive");
    list_->setAccessibleName("Tensors alive");
    list_->rowAt = [this](int index) { return rowAt(index); };
    list_->explain = [this](int index) { return explain(index); };
    list_->onChosen = [this](int index) { document_.select(makerOf(alive_[index])); };
    list_->setContextMenuPolicy(Qt::CustomContextMenu);
    connect(list_, &QWidget::customContextMenuRequested, this, &AlivePanel::showMenu);
    offerTable(*list_, document, "alive tensors",
               [this] { return aliveSheet(document_.result(), document_.result().runOf(document_.instant())); });
    auto* column = columnIn(this);
    column->addLayout(rowOf({when_, toPeak_, why_}, {12, 0, 4, 0}));
    column->addWidget(list_);
    QAction* ask = list_->addAction("Why is this tensor alive?", Qt::Key_Question, this, [this, &inspector] {
        if (!alive_.empty()) inspector.showTensor(alive_[std::max(0, list_->currentIndex().row())]);
    });
    ask->setShortcutContext(Qt::WidgetShortcut);
    connect(why_, &QPushButton::clicked, ask, &QAction::trigger);
    connect(list_, &RowList::doubleClicked, ask, &QAction::trigger);
    connect(toPeak_, &QPushButton::clicked, this, [this] { document_.selectInstant({}); });
    connect(&document, &Document::resultChanged, this, &AlivePanel::refresh);
    connect(&document, &Document::selectionChanged, this, &AlivePanel::refresh);
    refresh();
}

void AlivePanel::refresh() {
    const Result& result = document_.result();
    const bool runs = !result.evaluation.live.empty();
    const int run = result.runOf(document_.instant());
    if (listed_ != document_.sharedResult() || run_ != run)
        alive_ = runs ? result.evaluation.aliveAt(run) : std::vector<Lifetime>{};
    listed_ = document_.sharedResult();
    run_ = run;
    list_->setCount(static_cast<int>(alive_.size()));
    toPeak_->setVisible(document_.instant().has_value());
    const QString when = document_.instant() ? bytesText(result.evaluation.totalAt(run)) : "At the peak";
    // It gives up whole parts, the kernel's name first, rather than be cut off.
    const QString whole = runs ? when + " · " + describeRun(result, run) : "";
    QString text = whole;
    for (const char* joint : {": ", " of ", " · "})
        if (textWidth(text, when_->font()) > when_->width()) text = text.section(joint, 0, 0);
    when_->setText(text);
    when_->setToolTip(toolTipOf({whole}));
}

bool AlivePanel::eventFilter(QObject* /*caption*/, QEvent* event) {
    if (event->type() == QEvent::Resize) refresh();
    return false;
}

void AlivePanel::showMenu(QPoint point) {
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    if (const QModelIndex index = list_->indexAt(point); index.isValid() && listed_->model == document_.state().model) {
        list_->setCurrentIndex(index);
        const StorageId storage = alive_[index.row()].storage;
        const int creator = storage ? listed_->step().storages[storage].creator : -1;
        if (listed_->step().isForward(creator)) offerFates(*menu, document_, {creator, creator + 1});
    }
    menu->addActions(list_->actions());
    menu->popup(list_->viewport()->mapToGlobal(point));
}

Part AlivePanel::makerOf(const Lifetime& lifetime) const {
    const Step& step = document_.result().model->step;
    const int creator = lifetime.storage ? step.storages[lifetime.storage].creator : -1;
    const OpId op = creator >= 0 ? step.kernels[creator].op : OpId{};
    return op ? Part{{op.value, op.value + 1}} : Part{};
}

Row AlivePanel::rowAt(int index) const {
    const Lifetime& lifetime = alive_[index];
    const Step& step = document_.result().model->step;
    const Part maker = makerOf(lifetime);
    return {.label = lifetime.storage ? literal(document_.result().model->names.shorten(step.label(lifetime.storage)))
                                      : "random state of a checkpoint",
            .detail = literal(step.shapeLabel(lifetime.storage)),
            .value = bytesText(lifetime.bytes),
            .swatch = theme().bands[static_cast<int>(lifetime.category)],
            .marked = maker && document_.selection().ops.contains(maker.ops)};
}

QStringList AlivePanel::explain(int index) const {
    const Result& result = document_.result();
    const Lifetime& lifetime = alive_[index];
    const Row row = rowAt(index);
    QStringList lines{row.label, literal(labelOf(lifetime.category))};
    if (lifetime.storage)
        lines << row.detail + ", " + literal(nameOf(result.model->step.storages[lifetime.storage].dtype));
    for (const Reason& reason : whyAlive(result, lifetime)) lines << sentenceOf(*result.model, reason);
    return lines;
}

}  // namespace tidemark
