#include "ui/headline/account_chart.h"

#include <QPainter>

#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr double accountInset = 12, accountTop = 4, accountRow = 46, accountBar = 22, accountFoot = 24;

}  // namespace

QColor colourOfPart(int part) {
    return part == Account::overhead ? theme().tint(theme().warning, 0.25) : theme().bands[part];
}

AccountChart::AccountChart(const Document& document) : document_(document) {
    setAccessibleName("Memory without a plan and with it");
    connect(&document, &Document::resultChanged, this, [this] {
        if (!isVisible()) return;
        updateGeometry();
        update();
    });
}

std::vector<LegendEntry> AccountChart::legendOf(const Account& account) const {
    std::vector<LegendEntry> legend;
    for (int part = 0; part <= Account::overhead; ++part) {
        const Account::Units before = account.before.parts[part], after = account.after.parts[part];
        if (before == 0 && after == 0) continue;
        const std::string value = (before == after ? "" : account.number(before) + " → ") + account.text(after);
        legend.push_back({literal(Account::labelOfPart(part)) + ' ' + literal(value), colourOfPart(part)});
    }
    return legend;
}

int AccountChart::heightForWidth(int width) const {
    const QSizeF legend = drawLegend(nullptr, {}, width - 2 * accountInset, legendOf(Account(document_.result())));
    return qRound(accountTop + barCount() * accountRow + accountFoot + legend.height() + 4);
}

void AccountChart::paintEvent(QPaintEvent* /*event*/) {
    const Theme& t = theme();
    const Result& result = document_.result();
    const Account account(result);
    QPainter painter(this);
    const double room = width() - 2 * accountInset, bottom = accountTop + barCount() * accountRow;
    const Account::Units most = std::max(account.before.total, account.after.total);
    // A limit far away would shrink the bars to nothing.
    const Account::Units limit = account.unitsOf(account.limit), shownLimit = limit > 3 * most ? 0 : limit;
    const double scale = room / static_cast<double>(std::max<Account::Units>({1, most, shownLimit}));
    const double limitAt = accountInset + scale * static_cast<double>(shownLimit);

    for (int bar = 0; bar < barCount(); ++bar) {
        const Account::Side& side = bar == 0 ? account.before : account.after;
        QRectF words(accountInset, accountTop + bar * accountRow, room, accountRow - accountBar - 2);
        const auto say = [&](const QString& text, const QFont& font, const QColor& color) {
            words.setLeft(words.left() + drawLabel(painter, words, text, font, color) + 8);
        };
        say(bar == 0 ? sentenceCase(literal(withoutPlanWords(result.step()))) : "With the plan", textFont(), t.text);
        say(literal(account.text(side.total)), textFont(12, QFont::DemiBold),
            side.bytes > account.limit ? t.bad : t.text);
        say("fullest in " + QString(side.phase == Phase::Update ? "the " : "") + literal(nameOf(side.phase)),
            textFont(11), t.muted);
        QRectF box(accountInset, words.bottom(), 0, accountBar);
        for (int part = 0; part <= Account::overhead; ++part) {
            box.setRect(box.right(), box.top(), scale * static_cast<double>(side.parts[part]), accountBar);
            painter.fillRect(box, colourOfPart(part));
            if (const QString value = literal(account.number(side.parts[part]));
                textWidth(value, textFont(11)) + 6 < box.width())
                drawLabel(painter, box, value, textFont(11), inkOn(colourOfPart(part)), Qt::AlignHCenter);
        }
        if (shownLimit > 0)
            drawStroke(painter, {QPointF(limitAt, box.top() - 2), QPointF(limitAt, box.bottom() + 4)}, t.text, 1.4,
                       Qt::DashLine);
    }
    if (shownLimit > 0)
        drawTag(painter, {limitAt, bottom + 2}, Qt::AlignBottom, rect(),
                (result.budgetBytes() ? "Budget " : "Device ") + literal(account.limitText()), t.text);
    drawLegend(&painter, {accountInset, bottom + accountFoot}, room, legendOf(account));
}

}  // namespace tidemark
