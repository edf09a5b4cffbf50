#include <QBuffer>
#include <QPainter>
#include <QPdfWriter>
#include <QSvgGenerator>
#include <QWidget>
#include <cmath>

#include "src/io/files.h"
#include "ui/export/picture.h"
#include "ui/theme/theme.h"

namespace tidemark {
namespace {

QString formatOf(const std::filesystem::path& file) {
    return QString::fromStdString(file.extension().string()).toLower();
}

void writePng(QWidget& widget, QIODevice& out) {
    // Twice the size, for slides and dense screens, unless that is more than viewers open.
    constexpr double longestSide = 32000, mostPixels = 1e8;
    const double scale = std::min({2.0, longestSide / std::max(widget.width(), widget.height()),
                                   std::sqrt(mostPixels / widget.width() / widget.height())});
    QImage image(widget.size() * scale, QImage::Format_RGB32);
    image.setDevicePixelRatio(scale);
    image.fill(theme().surface);
    widget.render(&image);
    image.save(&out, "PNG");
}

void writePdf(QWidget& widget, QIODevice& out) {
    QPdfWriter pdf(&out);
    pdf.setCreator("Tidemark");
    pdf.setResolution(72);
    pdf.setPageSize(QPageSize(widget.size(), QPageSize::Point, {}, QPageSize::ExactMatch));
    pdf.setPageMargins({});
    QPainter painter(&pdf);
    painter.fillRect(widget.rect(), theme().surface);
    widget.render(&painter);
}

/// Qt's SVG generator ignores clipping, so each widget is drawn by itself and wrapped in a clip of ours.
void appendSvg(QWidget& widget, QPoint corner, QString& svg) {
    QBuffer buffer;
    QSvgGenerator generator;
    generator.setOutputDevice(&buffer);
    generator.setSize(widget.size());
    QPainter painter(&generator);
    widget.render(&painter, {}, {}, {});
    painter.end();
    const QString part = QString::fromUtf8(buffer.data());
    svg +=
        QString(R"svg(<g transform="translate(%1,%2)"><clipPath id="c%3"><rect width="%4" height="%5"/></clipPath>)svg"
                R"svg(<g clip-path="url(#c%3)">)svg")
            .arg(corner.x())
            .arg(corner.y())
            .arg(svg.size())
            .arg(widget.width())
            .arg(widget.height());
    svg += part.section("</defs>", 1).section("</svg>", 0, 0);
    for (QWidget* child : widget.findChildren<QWidget*>(Qt::FindDirectChildrenOnly))
        if (!child->isWindow() && child->isVisibleTo(&widget) && !child->size().isEmpty())
            appendSvg(*child, child->pos(), svg);
    svg += "</g></g>\n";
}

void writeSvg(QWidget& widget, QIODevice& out) {
    QString svg = QString(R"(<?xml version="1.0" encoding="UTF-8"?>)"
                          "\n"
                          R"(<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" )"
                          R"(width="%1" height="%2" viewBox="0 0 %1 %2"><rect width="%1" height="%2" fill="%3"/>)")
                      .arg(widget.width())
                      .arg(widget.height())
                      .arg(theme().surface.name());
    appendSvg(widget, {}, svg);
    svg.replace(R"(font-family="Inter")", R"(font-family="Inter, Helvetica, Arial, sans-serif")");
    out.write((svg + "</svg>\n").toUtf8());
}

}  // namespace

void checkPictureName(const std::filesystem::path& file) {
    if (!QStringList{".png", ".svg", ".pdf"}.contains(formatOf(file)))
        refuse("{}: a picture's name must end in .png, .svg or .pdf", file.string());
}

void savePicture(QWidget& widget, const std::filesystem::path& file) {
    checkPictureName(file);
    if (!widget.isVisible()) {
        // Showing it, though not on any screen, settles the layout.
        widget.setAttribute(Qt::WA_DontShowOnScreen);
        widget.show();
    }
    QBuffer bytes;
    bytes.open(QIODevice::WriteOnly);
    const QString format = formatOf(file);
    (format == ".png" ? writePng : format == ".pdf" ? writePdf : writeSvg)(widget, bytes);
    writeFile(file, {bytes.data().constData(), static_cast<std::size_t>(bytes.size())});
}

}  // namespace tidemark
