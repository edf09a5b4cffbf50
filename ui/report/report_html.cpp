#include <QXmlStreamWriter>

#include "ui/export/picture_file.h"
#include "ui/report/report.h"

namespace tidemark {
namespace {

constexpr const char* reportStyle = R"css(
* { box-sizing: border-box; print-color-adjust: exact; -webkit-print-color-adjust: exact }
body { margin: 0 auto; padding: 48px 24px; max-width: 908px; background: var(--surface); color: var(--text);
  font: 14px/1.5 Inter, system-ui, Helvetica, Arial, sans-serif; overflow-wrap: break-word }
h1 { margin: 0; font-size: 28px; font-weight: 600; line-height: 1.25 }
h2 { margin: 40px 0 10px; padding-top: 14px; border-top: 1px solid var(--border); font-size: 19px; font-weight: 600 }
h3 { margin: 22px 0 4px; font-size: 14px; font-weight: 600 }
h2, h3, h2 + p, h3 + p { break-after: avoid }
p + pre { break-inside: avoid }
p { margin: 6px 0; white-space: pre-wrap }
.lead { margin: 16px 0 12px; font-size: 17px }
.item { display: list-item; margin-left: 18px }
.figures { display: flex; flex-wrap: wrap; gap: 12px 24px; margin: 16px 0; padding: 14px 18px; border-radius: 8px;
  background: var(--chrome); break-inside: avoid }
.figures div { flex: 1 1 200px }
.figures b { font-size: 26px; font-weight: 600 }
.badge { margin-left: 10px; padding: 2px 9px; border-radius: 11px; font-size: 12px; font-weight: 600; vertical-align: 4px;
  white-space: nowrap }
small, figcaption, footer, th { color: var(--muted); font-size: 12px; font-weight: 400 }
small, .note { display: block }
figure { margin: 20px 0; break-inside: avoid }
figure svg { display: block; width: 100%; height: auto }
figcaption { margin: 4px 12px }
.table { margin: 6px 0 12px; overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: 4px 16px 4px 0; border-bottom: 1px solid var(--divider); text-align: left; vertical-align: top }
th { border-color: var(--border) }
tr :last-child { padding-right: 0 }
tr { break-inside: avoid }
td small { display: inline; margin-left: 4px; white-space: nowrap }
.long { overflow-wrap: anywhere }
.short { white-space: nowrap }
.right { text-align: right }
strong { font-weight: 600; font-size: 13px }
.swatch { display: inline-block; width: 9px; height: 9px; margin-right: 6px; border-radius: 2px }
.letter { display: inline-block; width: 17px; margin-right: 6px; border-radius: 50%; font: 700 10px/17px Inter, sans-serif;
  text-align: center; vertical-align: 1px }
.bar { display: inline-block; width: 90px; height: 6px; background: var(--divider); vertical-align: 1px }
.even { table-layout: fixed; min-width: 640px }
.even th:first-child { width: 150px }
.even .short { white-space: normal }
.few .bar { width: min(400px, 35vw) }
.bar span { display: block; height: 6px }
.value { display: inline-block; width: 72px }
pre { margin: 8px 0; padding: 10px 14px; border-radius: 6px; background: var(--chrome); font: 12px/1.5 monospace;
  white-space: pre-wrap; overflow-wrap: anywhere }
details pre { max-height: 360px; overflow: auto; user-select: all; -webkit-user-select: all }
summary { color: var(--accent); cursor: pointer }
footer { margin-top: 40px }
@page { margin: 16mm }
@media print { body { padding: 0; max-width: none; zoom: 0.8 } .table { overflow: visible; break-inside: avoid }
  figure svg { max-height: 1100px } details pre { max-height: none } }
)css";

/// All text goes through the XML writer, so none of it can become markup.
class HtmlWriter {
public:
    QByteArray write(const Report& report) {
        xml_.writeDTD("<!DOCTYPE html>");
        xml_.writeStartElement("html");
        xml_.writeAttribute("lang", "en");
        open("head");
        xml_.writeEmptyElement("meta");
        xml_.writeAttribute("charset", "utf-8");
        xml_.writeEmptyElement("meta");
        xml_.writeAttribute("name", "viewport");
        xml_.writeAttribute("content", "width=device-width, initial-scale=1");
        element("title", report.title);
        const Theme& t = theme();
        element("style", QString(":root { --surface: %1; --chrome: %2; --divider: %3; --border: %4; --text: %5; "
                                 "--muted: %6; --accent: %7 }")
                                 .arg(t.surface.name(), t.chrome.name(), t.divider.name(), t.border.name(),
                                      t.text.name(), t.muted.name(), t.accent.name()) +
                             reportStyle);
        close();
        open("body");
        element("h1", report.title);
        element("p", report.subtitle, {}, inkStyle(&Theme::muted));
        for (const Report::Block& block : report.blocks) {
            std::visit([this](const auto& each) { add(each); }, block);
            xml_.writeCharacters("\n");
        }
        element("footer", report.imprint);
        xml_.writeEndDocument();
        return html_.toUtf8();
    }

private:
    static QString inkStyle(QColor Theme::*color) { return "color:" + (theme().*color).name(); }

    void open(const char* tag, const QString& kind = {}, const QString& style = {}) {
        xml_.writeStartElement(tag);
        if (!kind.isEmpty()) xml_.writeAttribute("class", kind);
        if (!style.isEmpty()) xml_.writeAttribute("style", style);
        // HTML takes "<span/>" for an opening tag.
        xml_.writeCharacters("");
    }
    void close() { xml_.writeEndElement(); }
    void element(const char* tag, const QString& text, const QString& kind = {}, const QString& style = {}) {
        open(tag, kind, style);
        xml_.writeCharacters(text);
        close();
    }

    void add(const Report::Heading& heading) { element(heading.minor ? "h3" : "h2", heading.text); }
    void add(const Report::Code& code) { element("pre", code.text); }

    void add(const Report::Paragraph& paragraph) {
        element("p", paragraph.lines.join('\n'), std::array{"", "lead", "item"}[paragraph.kind],
                paragraph.color == &Theme::text ? "" : inkStyle(paragraph.color));
    }

    void add(const std::vector<Figure>& figures) {
        open("div", "figures");
        for (const Figure& figure : figures) {
            open("div");
            element("small", figure.caption);
            element("b", figure.value);
            if (!figure.badge.isEmpty())
                element("span", figure.badge, "badge",
                        inkStyle(figure.badgeColor) +
                            ";background:" + theme().tint(theme().*figure.badgeColor, 0.15).name());
            element("small", figure.detail);
            close();
        }
        close();
    }

    void addCell(const char* tag, const TextTable::Cell& cell, bool right) {
        constexpr int longestUnbroken = 24;
        open(tag, QString(cell.text.size() > longestUnbroken ? "long" : "short") + (right ? " right" : ""),
             cell.color == &Theme::text && !cell.strong ? "" : inkStyle(cell.color));
        if (cell.swatch.isValid())
            element("span", cell.letter, cell.letter.isEmpty() ? "swatch" : "letter",
                    "background:" + cell.swatch.name() + ";color:" + inkOn(cell.swatch).name());
        if (cell.bar) {
            open("span", "bar");
            element("span", {}, {},
                    "width:" + QString::number(100 * *cell.bar, 'f', 1) + "%;background:" + cell.barColor.name());
            close();
            element("span", cell.text, "value");
        } else if (cell.strong) {
            element("strong", cell.text);
        } else {
            xml_.writeCharacters(cell.text);
        }
        if (!cell.aside.isEmpty()) {
            xml_.writeCharacters(" ");
            element("small", cell.aside);
        }
        close();
    }

    void add(const TextTable& table) {
        open("div", "table");
        open("table", table.evenColumns ? "even" : table.columns.size() <= 3 ? "few" : "");
        open("thead");
        open("tr");
        for (const TextTable::Column& column : table.columns) addCell("th", column.heading, column.right);
        close();
        close();
        for (const auto& row : table.rows) {
            open("tr");
            for (std::size_t i = 0; i < row.size(); ++i) addCell("td", row[i], table.columns[i].right);
            close();
            xml_.writeCharacters("\n");
        }
        close();
        if (!table.footer.isEmpty()) element("small", table.footer, {}, "margin-top:6px");
        close();
    }

    void add(const Report::Chart& chart) {
        open("figure");
        html_ += svgElementOf(chart.picture, QString("chart%1-").arg(++charts_));
        element("figcaption", chart.caption);
        close();
    }

    void add(const Report::File& file) {
        open("details");
        element("summary", file.name);
        element("pre", QString::fromStdString(file.content));
        close();
    }

    QString html_;
    QXmlStreamWriter xml_{&html_};
    int charts_ = 0;
};

}  // namespace

QByteArray htmlOf(const Report& report) {
    return HtmlWriter().write(report);
}

}  // namespace tidemark
