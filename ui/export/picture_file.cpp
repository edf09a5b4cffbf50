#include "ui/export/picture_file.h"

#include <QBuffer>
#include <QCoreApplication>
#include <QPainter>
#include <QPdfWriter>
#include <QRegularExpression>
#include <QSvgGenerator>
#include <cmath>

#include <QMainWindow>
#include "src/document/document.h"
#include "src/io/files.h"
#include "ui/charts/plot.h"
#include "ui/theme/theme.h"

namespace tidemark {
namespace {

void switchTheme(bool dark) {
    if (dark == theme().dark) return;
    applyTheme(dark);
    QCoreApplication::sendPostedEvents(nullptr, QEvent::ApplicationPaletteChange);
}

/// Takes the selection away while a picture is painted. Unless it is of the window, no view is told, so that
/// none scrolls or forgets anything.
class SelectionAside {
public:
    explicit SelectionAside(const Picture& picture)
        : document_(picture.unselected),
          silence_(qobject_cast<QMainWindow*>(picture.parts.back().get()) ? nullptr : document_) {
        if (!document_) return;
        // A chart may choose its content by the selection.
        for (const auto& part : picture.parts)
            for (QChartView* chart : part->findChildren<QChartView*>())
                if (auto* plot = dynamic_cast<Plot*>(chart)) plot->refreshIfStale();
        part_ = document_->selection();
        document_->select({});
    }
    ~SelectionAside() {
        if (document_) document_->select(part_);
    }
    Q_DISABLE_COPY_MOVE(SelectionAside)

private:
    Document* document_;
    QSignalBlocker silence_;
    Part part_;
};

QByteArray pngFileOf(const Picture& picture, std::optional<double> scale) {
    QImage image = imageOf(picture, scale);
    image.setText("Title", picture.title);
    QBuffer bytes;
    bytes.open(QIODevice::WriteOnly);
    if (!image.save(&bytes, "PNG")) refuse("there is too little memory for a PNG of that size");
    return bytes.data();
}

QByteArray pdfFileOf(const Picture& picture) {
    // Viewers crop a longer page. Vectors lose nothing by being smaller.
    constexpr double longestPage = 14400;
    const QSizeF size = picture.size();
    const double scale = std::min(1.0, longestPage / std::max(size.width(), size.height()));
    QBuffer bytes;
    bytes.open(QIODevice::WriteOnly);
    QPdfWriter pdf(&bytes);
    pdf.setCreator("Tidemark");
    pdf.setTitle(picture.title);
    pdf.setResolution(72);
    pdf.setPageSize(QPageSize(size * scale, QPageSize::Point, {}, QPageSize::ExactMatch));
    pdf.setPageMargins({});
    QPainter painter(&pdf);
    painter.scale(scale, scale);
    paintPicture(painter, picture);
    painter.end();
    return bytes.data();
}

/// Qt's SVG generator ignores clipping, so each widget is drawn by itself and wrapped in a clip of ours.
void appendSvg(QWidget& widget, QPoint corner, const QString& prefix, QString& svg) {
    static const QRegularExpression emptyGroup(R"(<g [^<>]*>\s*</g>\s*)");
    QBuffer buffer;
    QSvgGenerator generator;
    generator.setOutputDevice(&buffer);
    generator.setSize(widget.size());
    QPainter painter(&generator);
    widget.render(&painter, {}, {}, {});
    painter.end();
    const QString part = QString::fromUtf8(buffer.data());
    svg +=
        QString(R"svg(<g transform="translate(%1,%2)"><clipPath id="%3"><rect width="%4" height="%5"/></clipPath>)svg"
                R"svg(<g clip-path="url(#%3)">)svg")
            .arg(corner.x())
            .arg(corner.y())
            .arg(prefix + QString::number(svg.size()))
            .arg(widget.width())
            .arg(widget.height());
    svg += part.section("</defs>", 1).section("</svg>", 0, 0).remove(emptyGroup);
    for (QWidget* child : widget.findChildren<QWidget*>(Qt::FindDirectChildrenOnly))
        if (!child->isWindow() && child->isVisibleTo(&widget) && !child->size().isEmpty())
            appendSvg(*child, child->pos(), prefix, svg);
    svg += "</g></g>\n";
}

}  // namespace

BorrowedTheme::BorrowedTheme(bool dark) : wasDark_(theme().dark) {
    switchTheme(dark);
}

BorrowedTheme::~BorrowedTheme() {
    switchTheme(wasDark_);
}

double largestScale(QSize size) {
    constexpr double longestSide = 32000, mostPixels = 2e8;
    return std::min(longestSide / std::max(size.width(), size.height()),
                    std::sqrt(mostPixels / size.width() / size.height()));
}

void paintPicture(QPainter& painter, const Picture& picture) {
    const SelectionAside aside(picture);
    painter.fillRect(QRect({}, picture.size()), theme().surface);
    int top = 0;
    for (const auto& part : picture.parts) {
        painter.save();
        painter.translate(0, std::exchange(top, top + part->height()));
        part->render(&painter, {}, {}, QWidget::DrawChildren);
        painter.restore();
    }
}

QImage imageOf(const Picture& picture, std::optional<double> scale) {
    const QSize size = picture.size();
    const double used = scale.value_or(std::min(2.0, largestScale(size)));
    if (!(used > 0)) refuse("the scale must be a positive number");
    const QSize pixels(std::ceil(size.width() * used), std::ceil(size.height() * used));
    if (used > largestScale(size))
        refuse("a PNG of {} × {} pixels is too large to make. Use a scale of at most {:.2f}, or SVG or PDF",
               pixels.width(), pixels.height(), std::floor(largestScale(size) * 100) / 100);
    QImage image(pixels, QImage::Format_RGB32);
    if (image.isNull()) refuse("there is too little memory for a PNG of that size");
    image.fill(theme().surface);
    QPainter painter(&image);
    painter.scale(used, used);
    paintPicture(painter, picture);
    painter.end();
    // So that a slide gives it the same size at any scale.
    image.setDotsPerMeterX(qRound(used * 96 / 0.0254));
    image.setDotsPerMeterY(image.dotsPerMeterX());
    return image;
}

QString svgElementOf(const Picture& picture, const QString& prefix) {
    const SelectionAside aside(picture);
    const QSize size = picture.size();
    QString svg = QString(R"(<svg role="img" width="%1" height="%2" viewBox="0 0 %1 %2"><title>%4</title>)"
                          R"(<rect width="%1" height="%2" fill="%3"/>)")
                      .arg(QString::number(size.width()), QString::number(size.height()), theme().surface.name(),
                           picture.title.toHtmlEscaped());
    int top = 0;
    for (const auto& part : picture.parts) appendSvg(*part, {0, std::exchange(top, top + part->height())}, prefix, svg);
    svg.replace(R"(font-family="Inter")", R"(font-family="Inter, Helvetica, Arial, sans-serif")");
    return svg + "</svg>\n";
}

QByteArray svgFileOf(const Picture& picture) {
    const QString namespaces = R"( xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink")";
    return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n" + svgElementOf(picture, "c").insert(4, namespaces).toUtf8();
}

QString suffixOf(const std::filesystem::path& file) {
    return QString::fromStdString(file.extension().string()).toLower();
}

void checkPictureName(const std::filesystem::path& file) {
    if (!QStringList{".png", ".svg", ".pdf"}.contains(suffixOf(file)))
        refuse("{}: a picture's name must end in .png, .svg or .pdf", file.string());
}

void savePicture(const Picture& picture, const std::filesystem::path& file, std::optional<double> scale) {
    checkPictureName(file);
    const QString suffix = suffixOf(file);
    const QByteArray bytes = namingFile(file, [&] {
        return suffix == ".png"   ? pngFileOf(picture, scale)
               : suffix == ".pdf" ? pdfFileOf(picture)
                                  : svgFileOf(picture);
    });
    writeFile(file, {bytes.constData(), static_cast<std::size_t>(bytes.size())});
}

}  // namespace tidemark
