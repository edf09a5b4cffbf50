#include <QBuffer>
#include <QLocale>
#include <QPainter>
#include <QPdfWriter>

#include "ui/export/picture_file.h"
#include "ui/report/report.h"
#include "ui/theme/drawing_tools.h"

namespace tidemark {
namespace {

constexpr double paperMargin = 56;

/// A band of a page that no page break may cut.
struct Slice {
    double height = 0;
    std::function<void(QPainter&)> paint;
    bool keepWithNext = false;
    double spaceBefore = 0;  ///< Dropped at the top of a page.
    int heading = -1;        ///< The slice to repeat if this one starts a page.
};

/// Cuts the blocks into slices, in pixels of 1/96 inch.
class Typesetter {
public:
    Typesetter(QPdfWriter& pdf, QSizeF room) : pdf_(pdf), room_(room) {}

    void addText(const QStringList& paragraphs, const QFont& font, const QColor& color, double spaceBefore,
                 bool keepWithNext = false, bool bullet = false) {
        const double height = std::round(font.pixelSize() * 1.45), indent = bullet ? 14 : 0;
        QStringList lines;
        for (const QString& paragraph : paragraphs) lines += wrappedLines(paragraph, font, room_.width() - indent);
        for (int i = 0; i < lines.size(); ++i) {
            const QRectF box(indent, 0, room_.width() + 8, height);
            const auto paint = [=, line = lines[i]](QPainter& painter) {
                if (bullet && i == 0) drawDot(painter, {4, height / 2}, 1.8, color, Qt::transparent);
                drawLabel(painter, box, line, font, color);
            };
            // No first or last line stands alone on a page.
            const bool held = keepWithNext || (i + 1 < lines.size() && (i == 0 || i + 2 == lines.size()));
            slices.push_back({height, paint, held, i == 0 ? spaceBefore : 0});
        }
    }

    void add(const Report::Heading& heading) {
        if (!heading.minor)
            slices.push_back(
                {1, [this](QPainter& painter) { painter.fillRect(QRectF(0, 0, room_.width(), 1), theme().border); },
                 true, 26});
        addText({heading.text}, textFont(heading.minor ? 12 : 17, QFont::DemiBold), theme().text,
                heading.minor ? 14 : 8, true);
        if (!heading.minor) sectionStart_ = slices.size();
    }

    void add(const Report::Paragraph& paragraph) {
        const bool lead = paragraph.kind == Report::Paragraph::Lead;
        // A section's first words stay with what they introduce.
        const bool introduces =
            paragraph.lines.size() == 1 && (paragraph.lines[0].endsWith(':') || slices.size() == sectionStart_);
        addText(paragraph.lines, textFont(lead ? 14 : 12), theme().*paragraph.color, lead ? 12 : 4, introduces,
                paragraph.kind == Report::Paragraph::Item);
    }

    void add(const std::vector<Figure>& figures) {
        constexpr double height = 96, inset = 16;
        const auto paint = [this, &figures](QPainter& painter) {
            const Theme& t = theme();
            drawRounded(painter, {0, 0, room_.width(), height}, 6, t.chrome);
            const double column = (room_.width() - inset) / figures.size();
            double x = inset;
            for (const Figure& figure : figures) {
                drawLabel(painter, {x, 10, column, 16}, figure.caption, textFont(11), t.muted);
                const double used =
                    drawLabel(painter, {x, 26, column, 28}, figure.value, textFont(22, QFont::DemiBold), t.text);
                double y = 55;
                for (const QString& line : wrappedLines(figure.detail, textFont(11), column - inset))
                    drawLabel(painter, {x, std::exchange(y, y + 15), column, 16}, line, textFont(11), t.muted);
                if (!figure.badge.isEmpty()) {
                    const QFont font = textFont(11, QFont::DemiBold);
                    const QRectF badge(x + used + 8, 31, textWidth(figure.badge, font) + 14, 18);
                    drawRounded(painter, badge, 9, t.tint(t.*figure.badgeColor, 0.15));
                    drawLabel(painter, badge, figure.badge, font, t.*figure.badgeColor, Qt::AlignHCenter);
                }
                x += column;
            }
        };
        slices.push_back({height, paint, false, 12});
    }

    void add(const TextTable& table) {
        constexpr double scale = 0.9;
        const auto strips = std::make_shared<TableStrips>(table, room_.width() / scale);
        const bool whole = strips->height() * scale < 0.45 * room_.height();
        const int heading = static_cast<int>(slices.size()), count = strips->count();
        for (int strip = 0; strip < count; ++strip) {
            const auto paint = [=](QPainter& painter) {
                painter.scale(scale, scale);
                strips->paint(painter, strip, {});
            };
            const bool held = strip + 1 < count && (whole || strip < 2 || strip + 3 >= count);
            slices.push_back(
                {strips->heightOf(strip) * scale, paint, held, strip == 0 ? 6.0 : 0.0, strip > 0 ? heading : -1});
        }
    }

    void add(const Report::Code& code) {
        QFont font("monospace");
        font.setStyleHint(QFont::Monospace);
        font.setPixelSize(11);
        QStringList lines;
        for (const QString& line : code.text.split('\n')) lines += wrappedLines(line, font, room_.width() - 24);
        const double height = 15.0 * lines.size() + 16;
        const auto paint = [=, this](QPainter& painter) {
            drawRounded(painter, {0, 0, room_.width(), height}, 5, theme().chrome);
            painter.setFont(font);
            painter.setPen(theme().text);
            for (int i = 0; i < lines.size(); ++i) painter.drawText(QPointF(12, 19 + 15 * i), lines[i]);
        };
        slices.push_back({height, paint, false, 6});
    }

    void add(const Report::Chart& chart) {
        const QSizeF size = chart.picture.size();
        const double scale = std::min(room_.width() / size.width(), (room_.height() - 60) / size.height());
        const auto paint = [=, this, &chart](QPainter& painter) {
            painter.translate((room_.width() - scale * size.width()) / 2, 0);
            painter.scale(scale, scale);
            paintPicture(painter, chart.picture);
        };
        slices.push_back({scale * size.height(), paint, true, 14});
        addText({chart.caption}, textFont(10), theme().muted, 3);
    }

    void add(const Report::File& file) {
        pdf_.addFileAttachment(file.name, QByteArray::fromStdString(file.content), "text/plain");
        addText({file.name + " is attached to this PDF."}, textFont(11), theme().muted, 4);
    }

    std::vector<Slice> slices;

private:
    QPdfWriter& pdf_;
    QSizeF room_;
    std::size_t sectionStart_ = 0;
};

/// The slices of each page, with their tops.
std::vector<std::vector<std::pair<const Slice*, double>>> paginate(const std::vector<Slice>& slices, double room) {
    std::vector<std::vector<std::pair<const Slice*, double>>> pages(1);
    double y = 0;
    const auto place = [&](const Slice& slice) {
        if (y > 0) y += slice.spaceBefore;
        pages.back().emplace_back(&slice, std::exchange(y, y + slice.height));
    };
    for (std::size_t i = 0; i < slices.size(); ++i) {
        double needed = slices[i].spaceBefore + slices[i].height;
        if (i == 0 || !slices[i - 1].keepWithNext)
            for (std::size_t j = i; slices[j].keepWithNext && j + 1 < slices.size(); ++j)
                needed += slices[j + 1].spaceBefore + slices[j + 1].height;
        if (y > 0 && y + needed > room) {
            pages.emplace_back();
            y = 0;
            if (slices[i].heading >= 0) place(slices[slices[i].heading]);
        }
        place(slices[i]);
    }
    return pages;
}

}  // namespace

QByteArray pdfOf(const Report& report) {
    QBuffer bytes;
    bytes.open(QIODevice::WriteOnly);
    QPdfWriter pdf(&bytes);
    pdf.setCreator("Tidemark");
    pdf.setTitle(report.title);
    pdf.setResolution(96);
    pdf.setPageSize(
        QPageSize(QLocale().measurementSystem() == QLocale::ImperialUSSystem ? QPageSize::Letter : QPageSize::A4));
    pdf.setPageMargins({});
    const QSizeF paper(pdf.width(), pdf.height()), room = paper - QSizeF(2 * paperMargin, 2 * paperMargin + 8);

    Typesetter typesetter(pdf, room);
    typesetter.addText({report.title}, textFont(24, QFont::DemiBold), theme().text, 0);
    typesetter.addText({report.subtitle}, textFont(), theme().muted, 0);
    for (const Report::Block& block : report.blocks) std::visit([&](const auto& each) { typesetter.add(each); }, block);
    const auto pages = paginate(typesetter.slices, room.height());

    QPainter painter(&pdf);
    for (std::size_t page = 0; page < pages.size(); ++page) {
        if (page > 0) pdf.newPage();
        painter.fillRect(QRectF({}, paper + QSizeF(1, 1)), theme().surface);
        for (const auto& [slice, top] : pages[page]) {
            painter.save();
            painter.translate(paperMargin, paperMargin + top);
            slice->paint(painter);
            painter.restore();
        }
        const QRectF foot(paperMargin, paper.height() - paperMargin + 8, room.width(), 16);
        drawLabel(painter, foot.adjusted(0, 0, -60, 0), report.title + " · " + report.imprint, textFont(10),
                  theme().muted, Qt::AlignLeft, Qt::ElideMiddle);
        drawLabel(painter, foot, QString("%1 of %2").arg(page + 1).arg(pages.size()), textFont(10), theme().muted,
                  Qt::AlignRight);
    }
    painter.end();
    return bytes.data();
}

}  // namespace tidemark
