#include "tests/ui/exports.h"

#include <csv.h>

#include <QProcess>
#include <QXmlStreamReader>
#include "ui/widgets/view_actions.h"

namespace tidemark::test {

QString textOfSvg(const QString& file) {
    QXmlStreamReader xml(contentOf(file));
    QString text;
    while (!xml.atEnd()) {
        if (xml.readNext() != QXmlStreamReader::StartElement) continue;
        if (xml.name() == u"image") return {};
        if (xml.name() == u"text") text += xml.readElementText() + '\n';
    }
    return xml.hasError() ? QString() : text;
}

QStringList pagesOfPdf(const QString& file) {
    QProcess process;
    process.start("pdftotext", {"-raw", "-enc", "UTF-8", file, "-"});
    if (!process.waitForFinished(-1)) qWarning("pdftotext is needed: install poppler-utils");
    return QString::fromUtf8(process.readAllStandardOutput()).split('\f', Qt::SkipEmptyParts);
}

QList<QStringList> rowsOfCsv(const QByteArray& text, char delimiter) {
    using Rows = QList<QStringList>;
    csv_parser parser{};
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&parser, delimiter);
    Rows rows(1);
    const auto onField = [](void* field, std::size_t length, void* all) {
        static_cast<Rows*>(all)->back() << QString::fromUtf8(static_cast<const char*>(field), length);
    };
    const auto onRow = [](int, void* all) { static_cast<Rows*>(all)->emplace_back(); };
    const bool whole = csv_parse(&parser, text.data(), text.size(), onField, onRow, &rows) == text.size() &&
                       csv_fini(&parser, onField, onRow, &rows) == 0;
    csv_free(&parser);
    rows.pop_back();
    return whole ? rows : Rows();
}

std::pair<int, QString> runWithoutDisplay(const QStringList& arguments) {
    QProcess process;
    auto environment = QProcessEnvironment::systemEnvironment();
    for (const char* name : {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"}) environment.remove(name);
    process.setProcessEnvironment(environment);
    process.start(TIDEMARK_BIN_DIR "/tidemark", arguments);
    process.waitForFinished(-1);
    return {process.exitStatus() == QProcess::NormalExit ? process.exitCode() : -1, process.readAllStandardError()};
}

void showTabOf(Desk& desk, const QString& name) {
    bringForward(desk.find(name));
    desk.settle();
}

void keepPlanAs(Desk& desk, const QString& name) {
    desk.key(Qt::Key_D, Qt::ControlModifier);
    desk.type("planName", name);
}

}  // namespace tidemark::test
