#include "src/io/files.h"
#include "ui/export/picture_file.h"
#include "ui/export/waiting.h"
#include "ui/report/report.h"

namespace tidemark {

void checkReportName(const std::filesystem::path& file) {
    if (!QStringList{".html", ".htm", ".pdf"}.contains(suffixOf(file)))
        refuse("{}: a report's name must end in .html or .pdf", file.string());
}

void saveReport(Document& document, QWidget* window, const std::filesystem::path& file, bool dark) {
    checkReportName(file);
    finishWork(document, window);
    ReportMaterial material{.criticalPath = sheetOf(View::CriticalPath, document, window)};
    if (document.result().evaluation.peakBytes > document.state().limit())
        material.advice = sheetOf(View::Advice, document, window);
    try {
        material.graph = bodyOf(View::Graph, document, window, reportChartWidth);
    } catch (const InputError&) {
        // The report says that it has no graph, and is worth having without one.
        material.graph = {};
    }
    const BorrowedTheme borrowed(dark);
    const Report report = reportOf(document, material);
    const QByteArray bytes = suffixOf(file) == ".pdf" ? pdfOf(report) : htmlOf(report);
    writeFile(file, {bytes.constData(), static_cast<std::size_t>(bytes.size())});
}

}  // namespace tidemark
