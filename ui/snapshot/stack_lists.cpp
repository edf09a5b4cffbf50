#include "ui/snapshot/stack_lists.h"

#include <QBoxLayout>
#include <QPushButton>
#include <QTabBar>
#include <QTabWidget>

#include "ui/snapshot/history_chart.h"
#include "ui/tables/rows.h"
#include "ui/tables/table_actions.h"
#include "ui/theme/words.h"
#include "ui/widgets/parts.h"

namespace tidemark {
namespace {

using SiteGroups = std::function<const std::vector<snapshot::SiteBytes>&()>;

/// Calls `follow` now, and on each change while the widget lives.
void followSnapshot(OpenSnapshot& open, QWidget* widget, const std::function<void()>& follow) {
    QObject::connect(&open, &OpenSnapshot::changed, widget, follow);
    follow();
}

std::string wholeStack(const snapshot::Study& study, const snapshot::Site& site) {
    std::string text;
    for (const int frame : site.frames) text += (text.empty() ? "" : " < ") + textOf(study.snapshot.frames[frame]);
    return text;
}

Sheet sheetOfSites(const snapshot::Study& study, const std::vector<snapshot::SiteBytes>& groups) {
    Sheet sheet{
        {{"Where"}, {"Operator"}, {"During"}, {"Count", Sheet::Unit::Count}, {"Size", Sheet::Unit::Bytes}, {"Stack"}}};
    for (const snapshot::SiteBytes& group : groups) {
        const snapshot::Site& site = study.sites.all[group.site];
        sheet.lines.push_back({{site.label, site.operation, std::string(labelOf(site.activity)), 1.0 * group.count,
                                static_cast<double>(group.bytes), wholeStack(study, site)}});
    }
    return sheet;
}

RowList* listOfSites(OpenSnapshot& open, const char* name, const SiteGroups& groups) {
    auto* list = new RowList;
    list->setObjectName(name);
    list->rowAt = [&open, groups](int index) {
        const snapshot::SiteBytes& group = groups()[index];
        const snapshot::Site& site = open.study().sites.all[group.site];
        QStringList details{"× " + QString::number(group.count)};
        if (!site.operation.empty()) details << literal(site.operation);
        if (!site.caller.empty()) details << "from " + literal(site.caller);
        return Row{
            .label = literal(site.label),
            .detail = details.join(" · "),
            .value = bytesText(group.bytes),
            .swatch = colourOf(site.activity),
            .bar = static_cast<double>(group.bytes) / static_cast<double>(std::max<Bytes>(1, groups().front().bytes)),
            .barColor = colourOf(site.activity),
            .detailMayShorten = true,
            .marked = group.site == open.site()};
    };
    list->explain = [&open, groups](int index) {
        const snapshot::SiteBytes& group = groups()[index];
        const snapshot::Site& site = open.study().sites.all[group.site];
        return QStringList{
            literal(site.label), literal(labelOf(site.activity)),
            countText(group.count, "allocation") + " of " + bytesText(group.bytes / group.count) + " on average"};
    };
    list->onChosen = [&open, groups](int index) {
        open.chooseSite(groups()[index].site == open.site() ? -1 : groups()[index].site);
    };
    offerTable(*list, open.document(), name, [&open, groups] { return sheetOfSites(open.study(), groups()); });
    followSnapshot(open, list, [list, groups] { list->setCount(static_cast<int>(groups().size())); });
    return list;
}

QWidget* aliveTab(OpenSnapshot& open) {
    auto* when = new Caption({}, &Theme::muted, textFont(11));
    when->setObjectName("snapshotMoment");
    QPushButton *toPeak = buttonOf("To the peak", "toSnapshotPeak", true),
                *toFailure = buttonOf("To the failure", "toFailure", true);
    for (QPushButton* button : {toPeak, toFailure}) button->setFixedHeight(20);
    QObject::connect(toPeak, &QPushButton::clicked, &open, [&open] { open.chooseMoment(open.history().peak); });
    QObject::connect(toFailure, &QPushButton::clicked, &open, [&open] { open.chooseMoment(open.failure()->moment); });
    auto* tab = new QWidget;
    QBoxLayout* column = columnIn(tab);
    column->addLayout(rowOf({when, toPeak, toFailure}, {12, 2, 4, 0}));
    column->addWidget(listOfSites(
        open, "stacks", [&open]() -> const auto& { return open.alive(); }));
    followSnapshot(open, tab, [=, &open] {
        when->setText(bytesText(open.history().requested[open.moment()]) + ' ' +
                      literal(describeMoment(open.history(), open.moment())));
        toPeak->setVisible(open.moment() != open.history().peak);
        toFailure->setVisible(open.failure() && open.moment() != open.failure()->moment);
    });
    return tab;
}

const snapshot::Overlay& overlayOrNone(const OpenSnapshot& open) {
    static const snapshot::Overlay none;
    return open.overlay() ? *open.overlay() : none;
}

RowList* listOfAbsent(OpenSnapshot& open) {
    auto* list = new RowList;
    list->setObjectName("absent");
    list->emptyText = "Every predicted tensor is in the snapshot.";
    list->rowAt = [&open](int index) {
        const snapshot::Absent& group = overlayOrNone(open).absent[index];
        return Row{.label = literal(group.label),
                   .detail = "× " + QString::number(group.count),
                   .value = bytesText(group.bytes),
                   .swatch = theme().bands[static_cast<int>(group.category)]};
    };
    list->explain = [&open](int index) {
        const snapshot::Absent& group = overlayOrNone(open).absent[index];
        return QStringList{literal(group.label), literal(labelOf(group.category))};
    };
    list->onChosen = [&open](int /*index*/) { open.chooseSite(-1); };
    followSnapshot(open, list, [list, &open] { list->setCount(static_cast<int>(overlayOrNone(open).absent.size())); });
    return list;
}

}  // namespace

QWidget* stackLists(OpenSnapshot& open) {
    auto* tabs = new QTabWidget;
    tabs->setObjectName("snapshotLists");
    tabs->setDocumentMode(true);
    tabs->tabBar()->setExpanding(false);
    tabs->tabBar()->setAccessibleName("Lists of the snapshot");
    RowList* unexplained = listOfSites(
        open, "unexplained", [&open]() -> const auto& { return overlayOrNone(open).unexplained; });
    unexplained->emptyText = "The model explains every allocation at the peak.";
    tabs->addTab(aliveTab(open), "Alive by stack");
    tabs->addTab(unexplained, "Not explained");
    tabs->addTab(listOfAbsent(open), "Predicted but absent");
    followSnapshot(open, tabs, [tabs, &open] {
        for (const int tab : {1, 2}) tabs->setTabVisible(tab, open.overlay() != nullptr);
    });
    return tabs;
}

QWidget* frameList(OpenSnapshot& open) {
    auto* list = new RowList;
    list->setObjectName("frames");
    list->setAccessibleName("Frames of the chosen stack");
    const auto frameAt = [&open](int index) -> const snapshot::Frame& {
        return open.study().snapshot.frames[open.study().sites.all[open.site()].frames[index]];
    };
    list->rowAt = [frameAt](int index) {
        snapshot::Frame frame = frameAt(index);
        frame.file.erase(0, frame.file.find_last_of("/\\") + 1);
        return Row{.label = literal(textOf(frame)), .enabled = frame.line > 0};
    };
    list->explain = [frameAt](int index) { return QStringList{literal(textOf(frameAt(index)))}; };
    list->onChosen = [](int /*index*/) {};
    followSnapshot(open, list, [list, &open] {
        list->emptyText = open.site() < 0 ? "Choose a row or a block to see its stack, and its bytes over time."
                                          : "The snapshot has no frames for these.";
        list->setCount(open.site() < 0 ? 0 : static_cast<int>(open.study().sites.all[open.site()].frames.size()));
    });
    auto* panel = new QWidget;
    QBoxLayout* column = columnIn(panel);
    column->addLayout(rowOf(
        {new Caption("Stack, innermost first", &Theme::text, textFont(12, QFont::DemiBold)), nullptr}, {12, 4, 4, 4}));
    column->addWidget(list);
    return panel;
}

}  // namespace tidemark
