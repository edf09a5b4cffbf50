#include <QScopeGuard>

#include "src/io/files.h"
#include "ui/advice/layout_panel.h"
#include "ui/export/picture_file.h"
#include "ui/export/waiting.h"
#include "ui/graph/graph_picture.h"
#include "ui/report/report.h"

namespace tidemark {
namespace {

/// With the modules that are open in the window, unless it would then be too small to read on a page.
Picture graphForReport(Document& document, QWidget* window, GraphScene& scene) {
    finishWork(document, window);
    if (!scene.model() || std::max(scene.size().width(), scene.size().height()) > 1300) {
        scene.showOverview();
        finishWork(document, window);
    }
    Picture picture;
    if (scene.model()) picture.add(new GraphPicture(document, scene), reportChartWidth);
    return picture;
}

}  // namespace

void checkReportName(const std::filesystem::path& file) {
    if (!QStringList{".html", ".htm", ".pdf"}.contains(suffixOf(file)))
        refuse("{}: a report's name must end in .html or .pdf", file.string());
}

void saveReport(Document& document, QWidget* window, const std::filesystem::path& file, bool dark) {
    checkReportName(file);
    finishWork(document, window);
    GraphScene scene(document);
    ReportMaterial material{graphForReport(document, window, scene)};
    if (!document.result().fits()) material.advice.add(pictureOfAdvice(document, window), reportChartWidth);
    try {
        if (LayoutPanel::isWanted(document)) material.layouts.add(pictureOfLayouts(document, window), reportChartWidth);
    } catch (const InputError&) {
        material.layouts = {};  // With none to show, the report goes without.
    }
    // The charts would highlight what the author happened to click last.
    const auto reselect = qScopeGuard([&document, part = document.selection(), instant = document.instant()] {
        document.select(part);
        document.selectInstant(instant);
    });
    document.select({});
    document.selectInstant({});
    const BorrowedTheme borrowed(dark);
    const Report report = reportOf(document, material);
    const QByteArray bytes = suffixOf(file) == ".pdf" ? pdfOf(report) : htmlOf(report);
    writeFile(file, {bytes.constData(), static_cast<std::size_t>(bytes.size())});
}

}  // namespace tidemark
