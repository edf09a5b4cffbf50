#include "ui/theme/flat_style.h"

#include <QPainter>
#include <QStyleOption>
#include <QWidget>

#include "ui/theme/drawing_tools.h"

namespace tidemark {
namespace {

constexpr int controlHeight = 26;

bool isPrimary(const QStyleOption* option, const QWidget* widget) {
    return widget && widget->property("primary").toBool() && (option->state & QStyle::State_Enabled);
}

void drawField(QPainter* painter, const QStyleOption* option, const QColor& fill, bool focused) {
    drawRounded(*painter, QRectF(option->rect).adjusted(0.5, 0.5, -0.5, -0.5), 5, fill,
                focused ? theme().accent : theme().border);
}

void drawButton(QPainter* painter, const QStyleOption* option, const QWidget* widget) {
    const Theme& t = theme();
    const bool down = option->state & (QStyle::State_Sunken | QStyle::State_On);
    const bool over = (option->state & QStyle::State_MouseOver) && (option->state & QStyle::State_Enabled);
    const bool focused =
        (option->state & QStyle::State_HasFocus) && (option->state & QStyle::State_KeyboardFocusChange);
    const auto* button = qstyleoption_cast<const QStyleOptionButton*>(option);
    const QColor wash = t.tint(t.text, down ? 0.12 : (over ? 0.05 : 0));
    if (isPrimary(option, widget))
        drawRounded(*painter, option->rect, 5, t.accent.darker(down ? 125 : (over || focused ? 112 : 100)));
    else if (button && (button->features & QStyleOptionButton::Flat) && !focused)
        drawRounded(*painter, option->rect, 5, down || over ? wash : QColor(Qt::transparent));
    else
        drawField(painter, option, wash, focused);
}

void drawCheck(QPainter* painter, const QStyleOption* option) {
    const Theme& t = theme();
    const bool on = option->state & QStyle::State_On;
    const QColor ink = option->state & QStyle::State_Enabled ? t.accent : t.border;
    const QPointF c = QRectF(option->rect).center();
    drawRounded(*painter, {c - QPointF(6.5, 6.5), QSizeF(13, 13)}, 3, on ? ink : t.surface, on ? ink : t.border);
    if (on)
        drawStroke(*painter, {c + QPointF(-3.2, 0.2), c + QPointF(-1, 2.6), c + QPointF(3.4, -2.6)}, t.surface, 1.6);
}

}  // namespace

void FlatStyle::drawPrimitive(PrimitiveElement element, const QStyleOption* option, QPainter* painter,
                              const QWidget* widget) const {
    switch (element) {
        case PE_PanelButtonCommand:
            return drawButton(painter, option, widget);
        case PE_PanelLineEdit:
            if (const auto* frame = qstyleoption_cast<const QStyleOptionFrame*>(option); frame && frame->lineWidth > 0)
                drawField(painter, option, theme().surface, option->state & State_HasFocus);
            return;
        case PE_IndicatorCheckBox:
        case PE_IndicatorItemViewItemCheck:
            return drawCheck(painter, option);
        case PE_IndicatorBranch:
            if (option->state & State_Children)
                drawChevron(*painter, QRectF(option->rect).center() + QPointF(2, 0), option->state & State_Open);
            return;
        case PE_IndicatorArrowDown:
            return drawChevron(*painter, QRectF(option->rect).center(), true);
        case PE_PanelItemViewRow:
        case PE_PanelItemViewItem:
            if (option->state & State_Selected) painter->fillRect(option->rect, option->palette.highlight());
            return;
        case PE_PanelStatusBar:
            painter->fillRect(option->rect, theme().chrome);
            return painter->fillRect(QRect(0, 0, option->rect.width(), 1), theme().divider);
        case PE_IndicatorDockWidgetResizeHandle:
            return painter->fillRect(option->rect, theme().divider);
        case PE_FrameFocusRect:
        case PE_FrameTabBarBase:
        case PE_FrameStatusBarItem:
            return;
        default:
            QProxyStyle::drawPrimitive(element, option, painter, widget);
    }
}

void FlatStyle::drawControl(ControlElement element, const QStyleOption* option, QPainter* painter,
                            const QWidget* widget) const {
    const Theme& t = theme();
    const QRect box = option->rect;
    const auto* button = qstyleoption_cast<const QStyleOptionButton*>(option);
    const auto* tab = qstyleoption_cast<const QStyleOptionTab*>(option);
    const auto* item = qstyleoption_cast<const QStyleOptionMenuItem*>(option);
    const bool selected = option->state & State_Selected;
    if (element == CE_PushButtonLabel && button && isPrimary(option, widget)) {
        drawLabel(*painter, box, button->text, textFont(12, QFont::DemiBold), t.surface, Qt::AlignHCenter);
    } else if (element == CE_TabBarTab && tab) {
        drawLabel(*painter, box, tab->text, textFont(12, QFont::DemiBold), selected ? t.text : t.muted,
                  Qt::AlignHCenter);
        if (selected && (option->state & State_HasFocus) && (option->state & State_KeyboardFocusChange))
            drawRounded(*painter, QRectF(box).adjusted(2.5, 3.5, -2.5, -4.5), 4, Qt::transparent, t.accent);
        if (selected && tab->position != QStyleOptionTab::OnlyOneTab)
            painter->fillRect(box.adjusted(8, box.height() - 2, -8, 0), t.accent);
    } else if (element == CE_MenuBarItem && item) {
        painter->fillRect(box, selected ? t.divider : t.chrome);
        drawLabel(*painter, box, QString(item->text).remove('&'), textFont(), t.text, Qt::AlignHCenter);
    } else if (element == CE_MenuBarEmptyArea) {
        for (const QRect& empty : painter->clipRegion()) painter->fillRect(empty, t.chrome);
    } else if (const auto* dock = qstyleoption_cast<const QStyleOptionDockWidget*>(option);
               element == CE_DockWidgetTitle && dock) {
        painter->fillRect(box, t.tint(t.accent, 0.13));
        drawLabel(*painter, box.adjusted(12, 0, -48, 0), dock->title, textFont(11, QFont::Medium), t.text);
    } else if (element == CE_Splitter) {
        painter->fillRect(box, t.divider);
    } else {
        QProxyStyle::drawControl(element, option, painter, widget);
    }
}

void FlatStyle::drawComplexControl(ComplexControl control, const QStyleOptionComplex* option, QPainter* painter,
                                   const QWidget* widget) const {
    if (control == CC_ComboBox) {
        drawButton(painter, option, widget);
        drawChevron(*painter, QPointF(option->rect.right() - 11, QRectF(option->rect).center().y()), true);
    } else if (control == CC_ScrollBar) {
        painter->fillRect(option->rect, theme().surface);
        const QRect slider = subControlRect(control, option, SC_ScrollBarSlider, widget);
        drawRounded(*painter, slider.adjusted(2, 2, -2, -2), 3,
                    option->state & State_MouseOver ? theme().faint : theme().border);
    } else {
        QProxyStyle::drawComplexControl(control, option, painter, widget);
    }
}

QSize FlatStyle::sizeFromContents(ContentsType type, const QStyleOption* option, const QSize& contents,
                                  const QWidget* widget) const {
    const QSize size = QProxyStyle::sizeFromContents(type, option, contents, widget);
    const auto* tab = qstyleoption_cast<const QStyleOptionTab*>(option);
    if (type == CT_TabBarTab && tab) return {qRound(textWidth(tab->text, textFont(12, QFont::DemiBold))) + 20, 30};
    if (type == CT_PushButton) return {contents.width() + 22, controlHeight};
    if (type == CT_ComboBox || type == CT_LineEdit || type == CT_SpinBox) return {size.width(), controlHeight};
    if (type == CT_ItemViewItem) return {size.width(), 22};
    return size;
}

int FlatStyle::pixelMetric(PixelMetric metric, const QStyleOption* option, const QWidget* widget) const {
    if (metric == PM_ScrollBarExtent) return 10;
    if (metric == PM_SplitterWidth || metric == PM_DockWidgetSeparatorExtent) return 1;
    return QProxyStyle::pixelMetric(metric, option, widget);
}

int FlatStyle::styleHint(StyleHint hint, const QStyleOption* option, const QWidget* widget,
                         QStyleHintReturn* returned) const {
    if (hint == SH_ComboBox_Popup || hint == SH_DialogButtonBox_ButtonsHaveIcons || hint == SH_EtchDisabledText ||
        hint == SH_UnderlineShortcut)
        return 0;
    return QProxyStyle::styleHint(hint, option, widget, returned);
}

}  // namespace tidemark
